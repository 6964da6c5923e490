"""Reading the traceback that Python's `faulthandler` writes when the interpreter crashes.

After a segmentation fault, that is all that says where a test was.
"""

import re
from collections.abc import Sequence

from failfirst.judge.outcomes import Failure, Frame

HEADER = b"Fatal Python error: "
_FRAME = re.compile(rb'  File "(.*)", line (\d{1,9}) in (.*)')


def read_dump(lines: Sequence[bytes]) -> Failure:
    """Return a dump as a failure. Its first line starts with HEADER, and its innermost frame comes
    first."""
    signal = _text(lines[0].removeprefix(HEADER))[:100]
    found = filter(None, map(_FRAME.match, reversed(lines)))
    frames = tuple(Frame(_text(f[1]), int(f[2]), _text(f[3])) for f in found)
    return Failure(("InterpreterCrash",), signal, frames)


def _text(data: bytes) -> str:
    """Decode a piece of a dump, in which everything outside ASCII is escaped."""
    return data.strip().decode("unicode_escape", "replace").encode(errors="replace").decode()
