"""From a recorded conversation to a sealed test."""
