"""Write the failing test first, seal it, and decide by execution whether a fix is proven.

The names in `__all__` are the whole public interface. Every module below this one is private.
"""

from typing import TYPE_CHECKING

from failfirst.errors import FailfirstError, InputError, ModelError, SetupError

if TYPE_CHECKING:
    from failfirst.api import Checked, Reproduction, Reviewed, check, fix, reproduce, review
    from failfirst.runs.record import Challenge
    from failfirst.runs.review_record import Difference

__all__ = [
    "Challenge",
    "Checked",
    "Difference",
    "FailfirstError",
    "InputError",
    "ModelError",
    "Reproduction",
    "Reviewed",
    "SetupError",
    "check",
    "fix",
    "reproduce",
    "review",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `failfirst --help` stays quick.
    if name in __all__:
        from failfirst import api

        return getattr(api, name)
    raise AttributeError(f"module 'failfirst' has no attribute {name!r}")
