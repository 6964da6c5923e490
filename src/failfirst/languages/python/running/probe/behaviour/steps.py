"""A step is one statement of a test, or one call of a watched function, with what it gave."""

import zlib
from time import CLOCK_MONOTONIC, clock_gettime  # bound now, as tests patch `time`
from typing import Any, Dict, List, Optional

from .describe import Aspects, Describer, kind_of, public_class
from .effects import Effects
from .literals import VALUE, literal

_MAX_SHOWN = 80


def clock() -> float:
    return clock_gettime(CLOCK_MONOTONIC)


class StepRecorder:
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
        self.add_input(f"{self.key}:{name}", value, aspects)
        self.given[name] = zlib.crc32(ascii(sorted(aspects.items())).encode())

    def stop_catching(self, describer: Describer) -> None:
        if self._effects:
            for label, text in self._effects.stop().items():
                self.aspects[label] = {VALUE: describer.clean(repr(text))}
            self._effects = None

    def message(self) -> Dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return dict(fields, seconds=clock() - self._started)
