"""What a test writer submits to the gate (a bundle), and how the gate refuses it."""

from dataclasses import dataclass

from failfirst.runs.record import Contract


@dataclass(frozen=True)
class Bundle:
    """A patch that adds tests, the command that runs them, and the contract: what the tests claim,
    and which passages of the report say so."""

    patch: bytes
    command: str
    """Made by the runner from the contract's nodes. A model's own text is never run as one."""
    contract: Contract


class Rejection(Exception):
    """The gate refuses a bundle. `code` names the rule, and `reason` tells the test writer what to
    change."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code
        self.reason = reason
