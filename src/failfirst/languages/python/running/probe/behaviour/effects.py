"""Capturing what a statement or a call prints, and the warnings that it gives.

These are compared without and with a patch, just as its result is.
"""

import io
import sys
import warnings
from typing import Any, Dict, List


class Effects:
    """Captures output and warnings from when it is created until `stop` is called."""

    def __init__(self) -> None:
        self._catcher = warnings.catch_warnings(record=True)
        self._warnings: List[Any] = self._catcher.__enter__()
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)  # it comes when the collector runs
        self._real = {name: getattr(sys, name) for name in ("stdout", "stderr")}
        self._ours = {name: _Copy(stream) for name, stream in self._real.items()}
        for name, stream in self._ours.items():
            setattr(sys, name, stream)

    def stop(self) -> Dict[str, str]:
        """Stop capturing, and return the text of the "warnings", "stdout" and "stderr"."""
        self._catcher.__exit__(None, None, None)
        given = {f"{each.category.__name__}: {each.message}" for each in self._warnings}
        effects = {"warnings": "\n".join(sorted(given))}
        for name, stream in self._ours.items():
            effects[name] = stream.text.getvalue()
            # The code may have put a stream of its own there, which the test goes on to read.
            if getattr(sys, name) is stream:
                setattr(sys, name, self._real[name])
        return effects


class _Copy:
    """Stands in for a text stream, and keeps a copy of what is written to it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.text = io.StringIO()

    def write(self, text: Any) -> Any:
        """Write to the real stream, and keep a copy."""
        written = self._stream.write(text)
        if isinstance(text, str):
            self.text.write(text)
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
