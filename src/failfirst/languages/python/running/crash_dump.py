"""What `faulthandler` writes to the channel when the interpreter itself crashes."""

import re
from collections.abc import Sequence

from failfirst.judge.outcomes import Failure, Frame

HEADER = b"Fatal Python error: "
_FRAME = re.compile(rb'  File "(.*)", line (\d{1,9}) in (.*)')


def read_dump(lines: Sequence[bytes]) -> Failure:
    """The first line has the header. The innermost frame comes first, and all is ASCII."""
    signal = _text(lines[0].removeprefix(HEADER))[:100]
    found = filter(None, map(_FRAME.match, reversed(lines)))
    frames = tuple(Frame(_text(f[1]), int(f[2]), _text(f[3])) for f in found)
    return Failure(("InterpreterCrash",), signal, frames)


def _text(data: bytes) -> str:
    return data.strip().decode("unicode_escape", "replace").encode(errors="replace").decode()
