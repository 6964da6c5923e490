"""Collecting what one *step* did: one statement of a test, or one call of a watched function.

The steps of a run without a patch are compared with those of a run with it. A *mark* is a place in
the changed code, and `Aspects` is the description of a value, from `describe.py`.
"""

import zlib
from time import CLOCK_MONOTONIC, clock_gettime  # bound now, as tests patch `time`
from typing import Any, Dict, List, Optional

from .describe import Aspects, Describer, kind_of, public_class
from .effects import Effects
from .literals import VALUE, literal

_MAX_SHOWN = 80


def clock() -> float:
    """Return seconds by a clock that tests which freeze the time do not stop."""
    return clock_gettime(CLOCK_MONOTONIC)


class StepRecorder:
    """One step while it runs. Its public attributes are what is sent to failfirst."""

    def __init__(self, key: str, is_call: bool, is_outermost: bool) -> None:
        self.key = key
        self.is_call = is_call
        self.is_outermost = is_outermost
        """False for a call that another step makes, and which may catch what it raises."""
        self.marks: List[int] = []
        """The marks that the step has reached, each once, in order."""
        self.names: Dict[str, str] = {}
        """The literal of each variable that a statement reads, where it has one."""
        self.inputs: List[Dict[str, Any]] = []
        """The values that could be varied."""
        self.given: Dict[str, int] = {}
        """A checksum of each argument of a call."""
        self.aspects: Dict[str, Aspects] = {}
        """The description of each thing that was seen, by its label."""
        self.error: Optional[Dict[str, Any]] = None
        self._effects = Effects() if is_outermost else None
        self._started = clock()

    def add_input(self, key: str, value: Any, aspects: Optional[Aspects] = None) -> None:
        """List a value as one that could be varied, with its literal or else a short text for
        it."""
        source = literal(value)
        shown = f"<{public_class(type(value)).__name__}>"
        quoted = (aspects or {}).get(f"repr({VALUE})", "")
        if quoted.startswith(("'", '"')) and len(quoted) <= _MAX_SHOWN:
            shown = quoted[1:-1]
        if issubclass(type(value), type):
            shown = public_class(value).__name__
        kind = "literal" if source else kind_of(value)
        self.inputs.append({"key": key, "kind": kind, "text": source or shown})

    def add_argument(self, name: str, value: Any, aspects: Aspects) -> None:
        """List an argument as an input, and keep a checksum by which to match calls between
        runs."""
        self.add_input(f"{self.key}:{name}", value, aspects)
        self.given[name] = zlib.crc32(ascii(sorted(aspects.items())).encode())

    def stop_catching(self, describer: Describer) -> None:
        """Stop capturing output and warnings, and add them to the aspects."""
        if self._effects:
            for label, text in self._effects.stop().items():
                self.aspects[label] = {VALUE: describer.clean(repr(text))}
            self._effects = None

    def message(self) -> Dict[str, Any]:
        """Return the step as JSON data."""
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return dict(fields, seconds=clock() - self._started)
