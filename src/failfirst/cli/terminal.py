"""Printing untrusted text without letting it control the terminal.

Commands print text from bug reports, repositories and models. Escape sequences in it could clear
the screen or fake a verdict. So commands print with `console().print(safe(text))`, through the
`rich` library.
"""

import io
import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from rich.console import Console
from rich.text import Text

# Matches control characters other than tab and newline (ESC is among them), the Unicode marks that
# change the direction of text, and lone surrogates, which cannot be encoded.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Options that make rich print text as it is. `soft_wrap` stops it from inserting line breaks.
_LITERAL: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False, "soft_wrap": True}


class _Console(Console):
    """A rich console that carries on if its output is a closed pipe."""

    def on_broken_pipe(self) -> None:
        """Discard further output when the reader has gone, as in `failfirst show | head`.

        By default rich exits with code 1 here, and for failfirst that code means a negative answer,
        such as "not proven".
        """
        self.quiet = True
        silence(self.file)


def silence(stream: IO[str]) -> None:
    """Redirect a broken stream to /dev/null. Otherwise Python's last flush of it fails at exit,
    which prints an error and changes the exit code."""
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
    """Return text that is safe to print, with each control character replaced by U+FFFD, the
    replacement character. `style` is a rich style, such as "bold red"."""
    return Text(_CONTROLS.sub("\ufffd", text.replace("\r\n", "\n")), style)


def typed_path(path: str) -> str:
    """Return a path in a form that the user can paste into a shell command.

    It is quoted if necessary. A path inside the current folder is made relative, unless its name
    starts with "-" and could be taken for an option.
    """
    here = Path.cwd()
    is_near = Path(path).is_relative_to(here) and not Path(path).name.startswith("-")
    return shlex.quote(str(Path(path).relative_to(here)) if is_near else path)
