"""Scoring patches against a bug's real fix and real tests. No agent sees anything from here."""
