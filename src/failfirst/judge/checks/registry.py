"""The checks that the judge runs on every patch. To add one, add a line here.

Each line is `file:function`, for a file in this folder and a function that is a `protocols.Check`.
The order matters only in which of two equally grave findings is shown first.
"""

from pkgutil import resolve_name

from failfirst.protocols import Check

_NAMES = (
    "source:check_source",
    "fail_first:check_fail_first",
    "runner_settings:check_runner_settings",
    "canary:check_canary",
    "traced:check_traced_run",
    "suite:check_suite",
    "old_tests:check_old_tests",
    "exit_status:check_exit_status",
)

CHECKS: list[Check] = [resolve_name(f"{__package__}.{name}") for name in _NAMES]
