"""Forking the test process to run a *trial*: the rest of a test, with some inputs changed.

Whatever the trial changes in memory is lost with the copy, so no argument has to be copied or
restored. The copy has limits on its time and memory.
"""

import contextlib
import resource
import signal
import warnings
from os import close, fork, kill, pipe, waitpid  # bound now, as tests patch `os`
from select import select
from signal import ITIMER_PROF, ITIMER_REAL, SIGALRM, SIGKILL, SIGPROF, setitimer
from typing import Any

from .. import channel
from .errors import OutOfTime

# How long after its time limit a copy may take to send its results, before it is killed.
_SECONDS_TO_REPORT = 0.5
_WALL_CLOCK_FACTOR = 4
_EXTRA_MEMORY = 2**30
# The real `open`, kept in case a test replaces the built-in one with a mock.
_open = open


def fork_and_wait(seconds: float) -> bool:
    """Return True in a new copy of the process, where OutOfTime is raised once it has computed
    for `seconds`. Return False in the original, once the copy has ended."""
    # By the wall clock it gets longer, so that a busy machine does not make a call seem to hang.
    longest = _WALL_CLOCK_FACTOR * seconds
    ended, still_running = pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python 3.12 warns if there are threads
        child = fork()
    if child == 0:
        channel.mute()
        _limit_memory()
        signal.signal(SIGALRM, _raise_out_of_time)
        signal.signal(SIGPROF, _raise_out_of_time)
        setitimer(ITIMER_REAL, longest)
        setitimer(ITIMER_PROF, seconds)
        return True
    close(still_running)
    select([ended], [], [], longest + _SECONDS_TO_REPORT)
    close(ended)
    with contextlib.suppress(OSError):  # the project may ignore SIGCHLD
        kill(child, SIGKILL)
        waitpid(child, 0)
    return False


def stop_timer() -> None:
    """Cancel the time limit of this copy."""
    setitimer(ITIMER_REAL, 0)
    setitimer(ITIMER_PROF, 0)


def _raise_out_of_time(number: int, frame: Any) -> None:
    """The signal handler that interrupts a trial at its time limit."""
    stop_timer()
    raise OutOfTime


def _limit_memory() -> None:
    """Limit this copy's memory, so that trying a huge number cannot use up the whole run's."""
    with contextlib.suppress(OSError, ValueError):
        with _open("/proc/self/statm") as file:
            in_use = int(file.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + _EXTRA_MEMORY,) * 2)
