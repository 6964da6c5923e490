"""Describing an exception, so that it can be compared without and with a patch.

It matters whether the project raised it on purpose, as when it rejects an input, or crashed.
"""

import dis
from typing import Any, Dict

from .. import channel
from .describe import Describer, public_class


class OutOfTime(BaseException):
    """Raised in a *trial*, which is a test with changed inputs, when it has run for too long."""


def is_failed_check(error: BaseException) -> bool:
    """Return True for what an assertion raises. `Failed` is pytest's."""
    return isinstance(error, AssertionError) or type(error).__name__ == "Failed"


def describe_error(error: BaseException, describer: Describer) -> Dict[str, Any]:
    """Return an exception as JSON data.

    `is_deliberate` says that a `raise` in the project's source raised it, and `is_in_source` that
    it passed through that source at all.
    """
    tracebacks = []
    traceback = error.__traceback__
    while traceback is not None:
        tracebacks.append(traceback)
        traceback = traceback.tb_next
    is_ours = [describer.is_ours(each.tb_frame.f_globals.get("__name__")) for each in tracebacks]
    is_deliberate = False
    if is_ours and is_ours[-1]:
        operation = tracebacks[-1].tb_frame.f_code.co_code[tracebacks[-1].tb_lasti]
        is_deliberate = dis.opname[operation] == "RAISE_VARARGS"
    kind = public_class(type(error))
    return {
        "type": kind.__name__,
        "module": kind.__module__,
        "message": describer.clean(channel.text(error)),
        "is_hang": isinstance(error, OutOfTime),
        "is_deliberate": is_deliberate,
        "is_in_source": any(is_ours),
    }
