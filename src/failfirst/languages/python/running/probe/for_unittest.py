"""Reporting the results of unittest, and of Django's runner, to failfirst.

This is part of the probe, failfirst's code inside the test process. Every result class inherits
from `unittest.TestResult`, so that is patched. A *placeholder* is the fake test that a loader makes
for a module that did not import.
"""

import functools
import os
import re
import sys
import traceback
import unittest
from typing import Any, Callable, Iterator, List, Optional, Tuple

from . import assertions, channel, recording, repeats, selection
from .import_hook import after_import
from .watch import Watch

_PLACEHOLDER_MODULES = ("unittest.loader", __name__)
# The methods of `unittest.TestResult`, and the test status that a call of each stands for.
_STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "xfailed",
    "addUnexpectedSuccess": "xpassed",
}


class _Observer:
    """Receives unittest's events, and reports each test."""

    def __init__(self) -> None:
        self._test: Any = None
        self._watch: Optional[Watch] = None
        self._last: Any = (None, None)
        self._selected: List[Any] = []
        self._selected_suite: Any = None

    @property
    def is_in_test(self) -> bool:
        """Whether a test is running now."""
        return self._test is not None

    def select(self, suite: Any) -> None:
        """Report the tests of the outermost suite, and take out those that are not to run."""
        if self._test is not None or suite is self._selected_suite:
            return
        self._selected_suite = suite
        for test in _tests_in(suite):
            if _is_placeholder(test):
                _report_load_error(test)
        selection.report([_id(test) for test in _tests_in(suite) if _is_real(test)])
        recording.collection_ended()
        _keep_wanted(suite)
        self._selected = [test for test in _tests_in(suite) if _is_real(test)]

    def start(self, test: Any) -> None:
        """Begin to follow a test."""
        # A test that runs tests of its own is one test.
        if self._test is None and _is_real(test):
            self._test, self._watch = test, _watch(test)
            self._watch.start_watching()

    def stop(self, test: Any) -> None:
        """Report the test that has ended."""
        if self._watch and test is self._test:
            if self._watch.skipped_subtests:
                self._watch.record("passed")  # unittest reports no success for such a test
            self._watch.finish()
            self._last = test, self._watch
            self._test = self._watch = None

    def add(self, status: str, test: Any, *details: Any) -> None:
        """Take in a result: of a test, of a subtest, or of a class's or module's set-up."""
        info = details[-1] if details and isinstance(details[-1], tuple) else (None, None, None)
        if status == "failed" and info[1] is None:
            return  # a subtest that passed
        is_strict = status == "xpassed"  # unittest fails a run that has an unexpected success
        reason = channel.text(details[0]) if status == "skipped" and details else ""
        if self._watch is not None:
            if test is self._test:
                self._watch.record(status, info[1], info[2], is_strict=is_strict, reason=reason)
            elif status == "skipped" and getattr(test, "test_case", None) is self._test:
                self._watch.skipped_subtests += 1
        elif _is_real(test):
            # Python 3.12.1 skips with no startTest, and Django's own set-up and clean-up
            # fail outside startTest and stopTest.
            watch = self._last[1] if self._last[0] is test else _watch(test)
            watch.record(status, info[1], info[2], reason=reason)
            watch.finish()
        elif status == "failed":
            message = channel.text("".join(traceback.format_exception(*info))[-3000:])
            channel.send("error", where=_fixture_scope(test), message=message, during="fixture")
        elif status == "skipped":
            self._skip_all_in(_fixture_scope(test), reason)

    def _skip_all_in(self, scope: str, reason: str) -> None:
        """Report each test of a class or module as skipped. unittest reports only the one
        set-up."""
        for test in self._selected:
            if "::".join(_id(test)).startswith(scope + "::"):
                watch = _watch(test)
                watch.record("skipped", reason=reason)
                watch.finish()

    def load(self, original: Callable[..., Any], loader: Any, name: str, module: Any) -> Any:
        """Call `loadTestsFromName`, and turn any error into a placeholder that knows its file."""
        if self._test is not None:  # a test of loading
            return original(loader, name, module)
        try:
            with assertions.rewriting_on_import(_file_named(name)):
                suite = original(loader, name, module)
        except Exception as error:  # unittest itself survives only an ImportError
            suite = loader.suiteClass([_Unloaded(error)])
        for test in suite:
            if _is_placeholder(test):
                vars(test)["failfirst_file"] = _file_named(name)
        return suite


class _Unloaded(unittest.TestCase):
    """A placeholder for a module that raised `error` on import."""

    def __init__(self, error: Exception) -> None:
        super().__init__("report")
        self._error = error

    def report(self) -> None:
        """Raise the error that the import raised."""
        raise self._error


def _report_load_error(placeholder: Any) -> None:
    """Report why a module did not load. Running its placeholder raises that error or skip."""
    method = placeholder._testMethodName
    where = getattr(placeholder, "failfirst_file", None) or _file_named(method) or str(placeholder)
    try:
        getattr(placeholder, method)()
    except unittest.SkipTest as skip:
        channel.send("skipped_file", file=where, reason=channel.text(skip))
    except Exception:
        channel.send("error", where=where, message=channel.text(traceback.format_exc()[-3000:]))


def _fixture_scope(holder: Any) -> str:
    """Turn unittest's "setUpClass (module.Class)" into `file::Class`, and likewise for a module."""
    found = re.fullmatch(r"\w+(Class|Module) \((.+)\)", str(holder))
    file = found and _file_named(found[2])
    if not found or not file:
        return str(holder)
    return file if found[1] == "Module" else f"{file}::{found[2].rpartition('.')[2]}"


def _tests_in(suite: Any) -> Iterator[Any]:
    """Yield every test in a suite and in its nested suites."""
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from _tests_in(test)
        else:
            yield test


def _keep_wanted(suite: Any) -> None:
    """Remove the placeholders, and the tests that are not to run.

    The suite is changed in place, since a project's own suite class may do set-up of its own.
    """
    kept = []
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            _keep_wanted(test)
        elif _is_placeholder(test) or (_is_real(test) and not selection.is_wanted(*_id(test))):
            continue
        kept.append(test)
    suite._tests = kept


def _file_named(name: str) -> Optional[str]:
    """Return the file of the module that a dotted test name starts with, or None."""
    parts = name.split(".")
    for end in range(len(parts), 0, -1):
        for folder in sys.path:
            file = channel.absolute(os.path.join(folder, *parts[:end]) + ".py")
            if os.path.isfile(file):
                return file
    return None


def _is_placeholder(test: Any) -> bool:
    """Whether the loader made this test in place of a module that did not import."""
    return isinstance(test, unittest.TestCase) and not _is_real(test)


def _is_real(test: Any) -> bool:
    """Return True for a test of the project, as opposed to a placeholder or a fixture's error."""
    return isinstance(test, unittest.TestCase) and type(test).__module__ not in _PLACEHOLDER_MODULES


def _id(test: Any) -> Tuple[str, str]:
    """Return the test's file and its name in that file."""
    if hasattr(test, "_dt_test"):  # a doctest
        return test._dt_test.filename or "<unknown>", selection.plain_name(test._dt_test.name)
    owner = type(test)
    file = getattr(sys.modules.get(owner.__module__), "__file__", None) or "<unknown>"
    return file, f"{owner.__name__}::{test._testMethodName}"


def _watch(test: Any) -> Watch:
    """Report that a test starts, and return the object that follows it."""
    is_doctest = hasattr(test, "_dt_test")
    # Through the instance, as unittest calls it: a `partialmethod` gives its class a stand-in.
    function = None if is_doctest else getattr(test, test._testMethodName, None)
    return Watch(*_id(test), function)


def _before(name: str, observe: Callable[..., None]) -> None:
    """Patch a method of TestResult so that `observe` is first called with its arguments."""
    original = getattr(unittest.TestResult, name)

    @functools.wraps(original)
    def method(self: Any, *arguments: Any, **named: Any) -> Any:
        observe(*arguments, *named.values())
        return original(self, *arguments, **named)

    setattr(unittest.TestResult, name, method)


def _select_before_running(observer: _Observer) -> None:
    """Patch TestSuite so that the outermost suite is reported and filtered before it runs."""
    original = unittest.TestSuite.run

    def run(self: Any, result: Any, *arguments: Any, **named: Any) -> Any:
        is_outermost = not getattr(result, "_testRunEntered", False)
        if not is_outermost:
            return original(self, result, *arguments, **named)
        observer.select(self)
        recording.set_up_ended()
        with repeats.around_the_tests():
            try:
                return original(self, result, *arguments, **named)
            finally:
                if not observer.is_in_test:
                    recording.enter("<set-up>")

    unittest.TestSuite.run = run  # type: ignore[method-assign]


def _select_before_databases(observer: _Observer, django_runner: Any) -> None:
    """Patch Django's runner to filter the suite before it creates the suite's databases, which can
    take longer than the tests."""
    original = django_runner.DiscoverRunner.build_suite

    def build_suite(self: Any, *arguments: Any, **named: Any) -> Any:
        suite = original(self, *arguments, **named)
        is_partial = selection.wants_nothing() or recording.records_state()
        if is_partial and type(self).build_suite is build_suite:
            observer.select(suite)
            recording.set_up_began()
        return suite

    django_runner.DiscoverRunner.build_suite = build_suite


def _record_shared_fixtures(observer: _Observer) -> None:
    """Record the set-up and clean-up of a class or a module as used by all of its tests."""
    suite: Any = unittest.TestSuite
    set_up_class, tear_down_class = suite._handleClassSetUp, suite._tearDownPreviousClass
    set_up_module, tear_down_module = suite._handleModuleFixture, suite._handleModuleTearDown

    def call_for(owner: Optional[str], method: Callable[..., None], *arguments: Any) -> None:
        if owner is None or observer.is_in_test:
            method(*arguments)
        else:
            with recording.shared(owner):
                method(*arguments)

    def _handleClassSetUp(self: Any, test: Any, result: Any) -> None:  # noqa: N802
        is_new = type(test) is not _previous_class(result)
        call_for(repr(type(test)) if is_new else None, set_up_class, self, test, result)
        if _is_real(test) and not observer.is_in_test:
            # Django does some of a test's set-up before the test is said to start.
            recording.enter_test(*_id(test))
            recording.test_needs([repr(type(test)), type(test).__module__])

    def _tearDownPreviousClass(self: Any, test: Any, result: Any) -> None:  # noqa: N802
        previous = _previous_class(result)
        has_ended = previous not in (None, type(test))
        call_for(repr(previous) if has_ended else None, tear_down_class, self, test, result)

    def _handleModuleFixture(self: Any, test: Any, result: Any) -> None:  # noqa: N802
        module = type(test).__module__
        is_new = module != getattr(_previous_class(result), "__module__", None)
        call_for(module if is_new else None, set_up_module, self, test, result)

    def _handleModuleTearDown(self: Any, result: Any) -> None:  # noqa: N802
        module = getattr(_previous_class(result), "__module__", None)
        call_for(module, tear_down_module, self, result)

    suite._handleClassSetUp = _handleClassSetUp
    suite._tearDownPreviousClass = _tearDownPreviousClass
    suite._handleModuleFixture = _handleModuleFixture
    suite._handleModuleTearDown = _handleModuleTearDown


def _previous_class(result: Any) -> Any:
    """Return the class of the test that ran last, or None."""
    return getattr(result, "_previousTestClass", None)


def install() -> None:
    """Patch unittest, and Django's runner once it is imported."""
    observer = _Observer()
    if "FAILFIRST_RECORDING" in os.environ:
        _record_shared_fixtures(observer)
    _select_before_running(observer)
    after_import(["django.test.runner"], functools.partial(_select_before_databases, observer))
    loader: Any = unittest.TestLoader
    original = loader.loadTestsFromName
    loader.loadTestsFromName = lambda self, name, module=None: observer.load(
        original, self, name, module
    )
    _before("startTest", observer.start)
    _before("stopTest", observer.stop)
    for name, status in _STATUSES.items():
        _before(name, functools.partial(observer.add, status))
