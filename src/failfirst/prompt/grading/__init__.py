"""`failfirst prompt grade`: checks each conversation in an agent's logs against a spec's rules."""
