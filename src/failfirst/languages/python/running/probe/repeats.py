"""Running the tests again in copies of the process, which is much cheaper than starting anew.

This finds flaky tests, and runs inside the test process.

The copies are forked before the first test, and wait until the last one has ended. So they start
from the same state, and cannot change how the real run ends. A copy reports no outcome: all that
failfirst learns is whether its tests ended as the real ones did.
"""

import contextlib
import hashlib
import sys
import threading
import warnings
from os import _exit, close, fork, pipe, read, times, waitpid, write  # bound now: tests patch `os`
from select import select
from typing import Iterator, List, NamedTuple, Optional

from . import channel, selection

_COPIES = 2
# For slower tests, a new process costs little more than a copy does.
_QUICK_SECONDS = 2
_SECONDS_TO_ANSWER = 10


class _Copy(NamedTuple):
    """One end each of the two pipes between the real process and a copy."""

    start: int
    answer: int


@contextlib.contextmanager
def around_the_tests() -> Iterator[bool]:
    """Repeat the block in each copy, if failfirst has asked for that. Gives True in a copy."""
    # A copy would lack the other threads.
    if not selection.take_request_to_repeat() or threading.active_count() > 1:
        yield False
        return
    copies: List[_Copy] = []
    answer = _make_copies(copies)
    if answer is not None:
        try:
            _become_a_copy()
            yield True
            write(answer, _summary())
        finally:
            _exit(0)
    started = times().elapsed
    yield False
    # A test may have closed the pipes.
    with contextlib.suppress(OSError):
        if copies and channel.statuses and times().elapsed - started < _QUICK_SECONDS:
            channel.send("repeated", agree=all(_answer_of(copy) == _summary() for copy in copies))
        for copy in copies:
            # b"r" tells a waiting copy to run the tests. Anything else tells it to quit.
            write(copy.start, b"q")


def _make_copies(copies: List[_Copy]) -> Optional[int]:
    """Fork the copies, and add their pipes to `copies`.

    Returns None in the original process. In a copy, it waits to be told to start, and then returns
    the pipe on which to answer.
    """
    for _ in range(_COPIES):
        (wait_here, start), (answer, answer_here) = pipe(), pipe()
        copies.append(_Copy(start, answer))
        if _fork_an_orphan():
            for copy in copies:
                close(copy.start)
            if read(wait_here, 1) != b"r":
                _exit(0)
            return answer_here
        # `wait_here` stays open, so that writing to a copy that has ended raises no SIGPIPE.
        close(answer_here)
    return None


def _fork_an_orphan() -> bool:
    """Fork twice, and return True in the new process. It is no child of this one, so a test that
    waits for its own children will not find it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python 3.12 warns of a library's own threads
        try:
            child = fork()
        except OSError:
            return False
        if child == 0:
            with contextlib.suppress(OSError):
                if fork() == 0:
                    return True
            _exit(0)
    with contextlib.suppress(OSError):  # the project may ignore SIGCHLD
        waitpid(child, 0)
    return False


def _become_a_copy() -> None:
    """Stop reporting to failfirst, and take new random seeds so that a flaky test can show."""
    channel.mute()
    for name in ("random", "numpy.random"):
        if name in sys.modules:
            sys.modules[name].seed()


def _answer_of(copy: _Copy) -> bytes:
    """Tell a copy to run the tests, and return its summary. Empty if it takes too long."""
    write(copy.start, b"r")
    is_ready, _, _ = select([copy.answer], [], [], _SECONDS_TO_ANSWER)
    return read(copy.answer, 100) if is_ready else b""


def _summary() -> bytes:
    """Return a hash of how each test ended in this process."""
    return hashlib.sha256(ascii(channel.statuses).encode()).digest()
