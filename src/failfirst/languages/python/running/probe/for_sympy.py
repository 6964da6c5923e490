"""Reporting the results of sympy's own test runner to failfirst.

This is part of the probe, failfirst's code inside the test process. The runner has no plugins, so
its classes are patched as soon as it is imported.
"""

import functools
from typing import Any, Callable, Optional

from . import assertions, channel, recording, repeats, selection
from .import_hook import after_import
from .watch import Watch

_RUNNERS = ("sympy.testing.runtests", "sympy.utilities.runtests")
# The methods of sympy's reporter, and the test status that a call of each stands for.
_STATUSES = {
    "test_pass": "passed",
    "test_fail": "failed",
    "test_exception": "failed",
    "test_skip": "skipped",
    "test_xfail": "xfailed",
    "test_xpass": "xpassed",
}


class _Observer:
    """Receives the runner's events, and reports each test."""

    def __init__(self) -> None:
        self._file = ""
        self._has_error = False
        self._watch: Optional[Watch] = None

    def run_file(self, original: Callable[..., None], tests: Any, file: str, *options: Any) -> None:
        """Let an error in one file end only that file. sympy's reporter crashes on a file that does
        not load if no test has run before it, as when failfirst only collects."""
        self._file, self._has_error = file, False
        recording.collection_ended()
        recording.enter(recording.shared_span(file))
        try:
            original(tests, file, *options)
        except Exception as error:
            if self._watch is not None or not self._has_error:
                self.add("failed", (type(error), error, error.__traceback__))

    def wants(self, function: Any) -> bool:
        """Report a test as collected, and return whether to run it. sympy asks this of each
        test."""
        selection.report([(self._file, function.__name__)], is_last=False)
        return selection.is_wanted(self._file, function.__name__)

    def start(self, function: Any) -> None:
        """Note that a test is about to run."""
        self._watch = Watch(self._file, function.__name__, function)
        recording.test_needs([self._file])
        self._watch.start_watching()

    def add(self, status: str, *details: Any) -> None:
        """Report how the running test ended. If none is running, report an error of its file."""
        info = details[-1] if details and isinstance(details[-1], tuple) else (None, None, None)
        if self._watch is not None:
            reason = channel.text(details[0] or "") if status == "skipped" and details else ""
            self._watch.record(status, info[1], info[2], reason=reason)
            self._watch.finish()
            self._watch = None
        elif info[1] is not None:
            self._has_error = True
            message = f"{type(info[1]).__name__}: {channel.text(info[1])}"
            channel.send("error", where=self._file, message=message)


def _before(owner: type, name: str, observe: Callable[..., None]) -> None:
    """Patch a method of `owner` so that `observe` is first called with its arguments."""
    original = getattr(owner, name)

    def method(self: Any, *arguments: Any, **named: Any) -> Any:
        observe(*arguments)
        return original(self, *arguments, **named)

    setattr(owner, name, method)


def _compile(source: Any, file: str, mode: str, *options: Any, **named: Any) -> Any:
    """Stands in for `compile` in the runner's module, which compiles each test file itself."""
    if isinstance(source, str) and mode == "exec":
        return assertions.compile_test_file(source, file)
    return compile(source, file, mode, *options, **named)


def _patch(runner: Any) -> None:
    """Connect the runner's module to an observer."""
    if not hasattr(runner, "SymPyTests"):
        return  # a deprecated alias of the real module
    observer = _Observer()
    if assertions.is_wanted():
        runner.compile = _compile
    runner.SymPyTests.test = repeats.around_the_tests()(runner.SymPyTests.test)
    test_file = runner.SymPyTests.test_file
    runner.SymPyTests.test_file = lambda *arguments: observer.run_file(test_file, *arguments)
    runner.SymPyTests.matches = lambda self, function: observer.wants(function)
    _before(runner.PyTestReporter, "finish", lambda: selection.report([]))
    _before(runner.PyTestReporter, "entering_test", observer.start)
    _before(runner.PyTestReporter, "import_error", functools.partial(observer.add, "failed"))
    for name, status in _STATUSES.items():
        _before(runner.PyTestReporter, name, functools.partial(observer.add, status))


def install() -> None:
    """Arrange for sympy's runner to be patched when it is imported."""
    after_import(_RUNNERS, _patch)
