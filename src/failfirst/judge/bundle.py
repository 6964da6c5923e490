"""What a model that writes a test submits (a bundle), and the error with which that is refused.

The gate (gate.py) checks that the test fails on the unfixed code, for the reason in the bug report.
"""

from dataclasses import dataclass

from failfirst.runs.record import Contract


@dataclass(frozen=True)
class Bundle:
    """A patch that adds tests, the command that runs them, and the contract: what the tests claim,
    and which passages of the report say so."""

    patch: bytes
    command: str
    """Built by the test runner from the test ids in the contract. A model never writes it."""
    contract: Contract


class Rejection(Exception):
    """The gate refuses a bundle. `code` names the rule, and `reason` tells the test writer what to
    change."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code
        self.reason = reason
