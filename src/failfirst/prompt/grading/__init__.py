"""`prompt grade`: every conversation in some logs, checked against the rules of a spec."""
