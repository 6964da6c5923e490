"""Catching what some code prints, and the warnings that it gives."""

import io
import sys
import warnings
from typing import Any, Dict, List


class Effects:
    """Catches from when it is made until `stop`."""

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
        """Return the `warnings`, `stdout` and `stderr` as text."""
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
        written = self._stream.write(text)
        if isinstance(text, str):
            self.text.write(text)
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
