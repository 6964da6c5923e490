"""The file to which every process of a comparison appends its messages, one JSON object a line."""

import contextlib
import os
from json import dumps
from os import write  # bound now, as tests patch `os`
from typing import Any

_descriptor = -1


def open_file(path: str) -> None:
    global _descriptor
    _descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)


def send(event: str, **fields: Any) -> None:
    with contextlib.suppress(OSError):  # the project may have closed the file
        write(_descriptor, (dumps(dict(fields, event=event)) + "\n").encode("ascii"))
