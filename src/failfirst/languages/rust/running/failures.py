"""Why a test failed, read from its panic message.

Stable Rust reports that only as text. Whether a test passed is never read from here.
"""

import re
import signal
from collections.abc import Callable
from dataclasses import dataclass

from failfirst.judge.outcomes import Failure, FailureKind, Frame
from failfirst.languages.rust.reading.items import parse_rust, test_only_items
from failfirst.languages.rust.reading.modules import Reader

_PANIC = re.compile(
    r"(?ms)^thread '(?P<thread>[^\n]*?)' (?:\(\d+\) )?panicked at "
    r"(?P<file>[^\n]+?):(?P<line>\d+):\d+:\n(?P<message>.*?)"
    r"(?=^stack backtrace:$|^note: run with|^thread '|^FAILED$|\Z)"
    r"(?:stack backtrace:\n(?P<backtrace>(?: [^\n]*\n)*))?"
)
_FRAME = re.compile(r"(?m)^ +\d+: (?P<function>.*)\n +at (?P<file>.+?):(?P<line>\d+)(?::\d+)?$")
_FAILED_CHECK = re.compile(r"assert\w*!|\bpanic!|\bunreachable!")
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL)
_MAX_MESSAGE = 4000


@dataclass(frozen=True)
class RustFailureReader:
    from_compiler: Callable[[str], str]
    """Gives the path from the checkout's root for the file in a panic's first line."""
    from_backtrace: Callable[[str], str]
    """The same for a backtrace, whose paths start at the folder that the test runs in."""
    is_test_file: Callable[[str], bool]
    read: Reader

    def failure(self, name: str, output: str, note: str, *, is_doctest: bool) -> Failure:
        """`output` is what the test printed, and `note` what the harness said about it."""
        if is_doctest and "Couldn't compile the test." in output:
            errors = re.findall(r"(?m)^error(?:\[\w+\])?: (.*)", output)
            message = "\n".join([*errors[:1], output])[:_MAX_MESSAGE]
            return Failure(("error",), message, (), kind="compile", is_compiled_alone=True)
        panics = list(_PANIC.finditer(output))
        own = [panic for panic in panics if panic["thread"] in (name, "main")]
        panic = next(reversed(own or panics), None)
        frames = self._frames(panic) if panic else ()
        if note or (is_doctest and panic is None and "but it's marked" in output):
            # The test was meant to panic in a certain way, or not to compile.
            message = re.sub(r" at \S+:\d+:\d+$", "", note) or _without_result(output)
            return Failure(("expectation",), message[:_MAX_MESSAGE], frames, kind="assertion")
        if panic is None:
            returned = re.findall(r"(?ms)^Error: (.*)", output)
            message = _without_result(returned[-1] if returned else output)
            return Failure(("Err" if returned else "failure",), message[-_MAX_MESSAGE:], ())
        message = panic["message"].strip()[:_MAX_MESSAGE]
        place = Frame(self.from_compiler(panic["file"]), int(panic["line"]), name)
        is_check = self._is_check(place, message, is_doctest=is_doctest)
        kind: FailureKind = "assertion" if is_check else "error"
        return Failure(("panic",), message, frames, kind=kind)

    def _frames(self, panic: re.Match[str]) -> tuple[Frame, ...]:
        """Return the project's frames, ending at the place that the panic names."""
        place = Frame(self.from_compiler(panic["file"]), int(panic["line"]), "")
        frames = [
            Frame(self.from_backtrace(match["file"]), int(match["line"]), match["function"])
            for match in _FRAME.finditer(panic["backtrace"] or "")
        ]
        own = [frame for frame in reversed(frames) if frame.in_checkout]
        has_place = any((frame.file, frame.line) == (place.file, place.line) for frame in own)
        return tuple(own if has_place else [*own, place])

    def _is_check(self, place: Frame, message: str, *, is_doctest: bool) -> bool:
        """An assertion in the code under test is a crash, and so is an `unwrap` in a test."""
        file = self.read(place.file)
        lines = file.data.decode(errors="replace").split("\n") if file else []
        line = "".join(lines[place.line - 1 : place.line])
        if is_doctest:
            is_in_example = not place.file.endswith(".rs") or line.lstrip().startswith("//")
            is_in_bundle = "doctest_bundle" in place.file
            return (is_in_example or is_in_bundle) and message.startswith("assert")
        if file is None:
            return False
        rows = (
            range(item.node.start_point.row + 1, item.node.end_point.row + 2)
            for *_, item in test_only_items(parse_rust(file.data))
        )
        is_in_test = self.is_test_file(place.file) or any(place.line in each for each in rows)
        return is_in_test and (message.startswith("assert") or bool(_FAILED_CHECK.search(line)))


def crash(exit_code: int, output: str) -> Failure | None:
    """Return the failure of a test whose process was killed by a signal such as SIGSEGV."""
    # A sandbox passes a signal on as a shell does, by adding 128.
    fatal = next((each for each in _CRASHES if exit_code in (-each, 128 + each)), None)
    if fatal is None:
        return None
    reasons = re.findall(r"(?m)^(?:fatal runtime error: |(?=memory allocation of))(.*)", output)
    return Failure((fatal.name,), ": ".join([fatal.name, *reasons[-1:]]), (), kind="fatal")


def _without_result(output: str) -> str:
    return re.split(r"(?m)FAILED$", output)[0].strip()
