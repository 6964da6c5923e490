"""Sending messages from the test process while behaviour is compared without and with a patch.

Every process, forked ones too, appends to one file that failfirst reads: one JSON object a line.
"""

import contextlib
import os
from json import dumps
from os import write  # bound now, as tests patch `os`
from typing import Any

_descriptor = -1


def open_file(path: str) -> None:
    """Open the file that `send` appends to."""
    global _descriptor
    _descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)


def send(event: str, **fields: Any) -> None:
    """Append one message, of the kind `event`."""
    with contextlib.suppress(OSError):  # the project may have closed the file
        write(_descriptor, (dumps(dict(fields, event=event)) + "\n").encode("ascii"))
