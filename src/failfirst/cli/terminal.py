"""Prints text that may come from a stranger, without letting it control the terminal."""

import io
import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from rich.console import Console
from rich.text import Text

# Escape sequences, and the marks that reorder what is shown.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LITERAL: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False, "soft_wrap": True}


class _Console(Console):
    """A rich console that carries on if its output is a closed pipe."""

    def on_broken_pipe(self) -> None:
        """Print nothing more. rich would exit with 1, which a script would read as "no"."""
        self.quiet = True
        silence(self.file)


def silence(stream: IO[str]) -> None:
    """Point a stream that cannot be written at /dev/null, so that flushing it at exit works."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def console(*, stderr: bool = False) -> Console:
    """Return a console that prints text as it is, with no markup, emoji or wrapping."""
    return _Console(stderr=stderr, **_LITERAL)


def printed(show: Callable[[Console], None]) -> str:
    """Call `show` with a console, and return what it printed as plain text."""
    text = io.StringIO()
    show(Console(file=text, force_terminal=False, color_system=None, **_LITERAL))
    return text.getvalue()


def safe(text: str, style: str = "") -> Text:
    """Return text to print, with each control character replaced by a harmless mark."""
    return Text(_CONTROLS.sub("\ufffd", text.replace("\r\n", "\n")), style)


def typed_path(path: str) -> str:
    """Return a path as it would be typed in a shell: quoted, and relative if it is below here."""
    here = Path.cwd()
    is_near = Path(path).is_relative_to(here) and not Path(path).name.startswith("-")
    return shlex.quote(str(Path(path).relative_to(here)) if is_near else path)
