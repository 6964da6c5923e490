"""Turns Ctrl-C, SIGTERM and SIGHUP into KeyboardInterrupt.

The program's `with` blocks then end as usual, so the run is saved and its temporary files and
processes are removed.
"""

import os
import signal
import sys
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sys import UnraisableHookArgs

_received: list[int] = []


def was_asked_to_stop() -> bool:
    """Return True if one of the signals has arrived.

    Catching KeyboardInterrupt does not always tell, because a library that is being imported may
    turn it into another error.
    """
    return bool(_received)


def unwind_on_signals() -> None:
    """Install the handlers. A signal that is ignored, as under `nohup`, stays ignored."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _stop)
    sys.unraisablehook = _try_again


def _stop(number: int, frame: object) -> None:
    """Note that a signal arrived, and interrupt the program."""
    _received.append(number)
    raise KeyboardInterrupt


def _try_again(lost: "UnraisableHookArgs") -> None:
    """Send the signal again if its KeyboardInterrupt was lost.

    Python drops an exception that is raised inside `__del__`, and the run would go on.
    """
    if lost.exc_type is KeyboardInterrupt and _received:
        again = threading.Timer(0.05, os.kill, (os.getpid(), _received[-1]))
        again.daemon = True
        again.start()
    else:
        sys.__unraisablehook__(lost)
