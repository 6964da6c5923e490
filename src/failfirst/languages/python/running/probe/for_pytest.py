"""A pytest plugin that reports each test's result to failfirst. PYTEST_DONT_REWRITE

It is part of the probe, failfirst's code inside the test process, and works from pytest 3 on.
`channel` sends the messages, `selection` says which tests to run, and a `Watch` follows one test.
Calls of `recording` do nothing unless failfirst is recording what each test uses.
"""

import os
import sys
import unittest
from types import FunctionType
from typing import Any, Dict, Generator, Iterator, List, Optional, Set

import pytest

from . import channel, recording, repeats, selection
from .watch import Watch

_watches: Dict[Any, Watch] = {}
_being_called: Set[Any] = set()
# Whatever the project's options say: one process, every named test, one try each, no prompt.
# Colour would get into the messages of assertions.
_OPTIONS = {
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "distload": False,
    "forked": False,
    "maxfail": 0,
    "lf": False,
    "stepwise": False,
    "reruns": 0,
    "usepdb": False,
    "color": "no",
    "continue_on_collection_errors": True,
}


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Iterator[None]:
    """Override the project's options that would hide, repeat or reorder results."""
    for name, value in _OPTIONS.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    # pytest-randomly must shuffle the same way without and with the patch, or a failure could not
    # be repeated.
    if getattr(config.option, "randomly_seed", None) == "default":
        config.option.randomly_seed = int(os.environ.get("PYTHONHASHSEED", "0"))
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Generator[None, Any, None]:
    """Report a test file that fails to load, or that skips itself."""
    outcome = yield
    if outcome.excinfo is None and outcome.get_result().failed:
        message = str(outcome.get_result().longrepr)[-3000:]
        channel.send("error", where=_file(collector), message=message)
    elif outcome.excinfo is None and outcome.get_result().skipped:
        reason = _skip_reason(outcome.get_result())
        channel.send("skipped_file", file=_file(collector), reason=reason)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: Any, name: str, obj: Any) -> Optional[List[Any]]:
    """Skip the functions that will not run. Making their cases can take longer than the tests."""
    if type(obj) is not FunctionType or not collector.funcnamefilter(name):
        return None
    # pytest runs nothing if it cannot find a test that the user's command names.
    if any("::" in str(argument) for argument in collector.config.args):
        return None
    return [] if selection.need_not_be_collected(_file(collector), name) else None


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_finish(session: Any) -> Iterator[None]:
    """Report the collected tests, and then keep only those that failfirst wants to run."""
    yield
    # pytest also calls this hook when an error or an interrupt has cut the collection short.
    is_whole = sys.exc_info()[0] is None
    selection.report([(_file(item), _name(item)) for item in session.items], is_whole)
    if recording.records_state():
        for item in session.items:
            arguments = getattr(getattr(item, "callspec", None), "params", None)
            marks = [mark.name for mark in getattr(item, "own_markers", ())]
            if arguments or marks:
                test = "::" + _name(item).partition("[")[0]
                recording.note_value("start", _file(item), test, (arguments, marks))
    recording.collection_ended()
    wanted = [item for item in session.items if selection.is_wanted(_file(item), _name(item))]
    session.items[:] = wanted


@pytest.hookimpl(hookwrapper=True)
def pytest_runtestloop(session: Any) -> Iterator[None]:
    """Run the tests, and then again in forked processes if failfirst has asked for that."""
    with repeats.around_the_tests() as is_copy:
        if is_copy:
            session.config.option.tbstyle = "native"  # nobody reads it, and this is the quickest
        yield
    recording.enter("<set-up>")


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef: Any) -> Iterator[None]:
    """Record a shared fixture's work for all the tests that use it, and not just the first."""
    is_recording = recording.records_usage() or recording.records_state()
    if fixturedef.scope == "function" or not is_recording:
        yield
        return
    interrupted: List[str] = []

    def after_clean_up() -> None:
        if interrupted:
            recording.enter(interrupted.pop())

    def before_clean_up() -> None:
        recording.note_value("end", "<fixtures>", function, value)
        interrupted.append(recording.present_span())
        recording.enter(recording.shared_span(fixturedef.argname))

    # Finalizers run last first, so these two enclose the fixture's own.
    fixturedef.addfinalizer(after_clean_up)
    with recording.shared(fixturedef.argname):
        yield
    function = getattr(fixturedef.func, "__name__", fixturedef.argname)
    value = (getattr(fixturedef, "cached_result", None) or [None])[0]
    recording.note_value("start", "<fixtures>", function, value)
    fixturedef.addfinalizer(before_clean_up)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Iterator[None]:
    """Report that a test starts, and afterwards how it ended."""
    watch = _watches[item] = Watch(_file(item), _name(item), getattr(item, "function", None))
    yield
    watch.finish()
    del _watches[item]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: Any) -> Iterator[None]:
    """Watch whether the test's own function is really called."""
    watch = _watches.get(item)
    if watch:
        watch.start_watching()
    _being_called.add(item)
    yield
    _being_called.discard(item)
    if watch:
        watch.stop_watching()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    """Turn pytest's report of a set-up, call or teardown into a status for the test."""
    outcome = yield
    report, watch = outcome.get_result(), _watches.get(item)
    if call.when == "teardown" and recording.records_usage():
        # The request also knows the fixtures that the test asked for as it ran.
        recording.test_needs(getattr(getattr(item, "_request", None) or item, "fixturenames", ()))
    if watch is None or (report.passed and call.when != "call"):
        return
    if report.skipped and item in _being_called:  # only a subtest reports before the call ends
        watch.skipped_subtests += 1
        return
    status = report.outcome
    if hasattr(report, "wasxfail"):
        status = "xfailed" if report.skipped else "xpassed"
    elif report.failed and _complaint(report, call).startswith("[XPASS(strict)]"):
        status = "xpassed"
    elif call.excinfo is not None and status not in ("failed", "skipped"):
        status = "failed"  # something turned an exception into a pass, or into a rerun
    elif status not in ("passed", "failed", "skipped"):
        status = "failed"
    # pytest runs a TestCase's setUp and tearDown within its own call phase.
    is_case = issubclass(getattr(item, "cls", None) or object, unittest.TestCase)
    phase = None if is_case and call.when == "call" else call.when
    is_strict = status == "xpassed" and report.failed
    reason = _skip_reason(report) if status == "skipped" else ""
    if call.excinfo is None:
        watch.record(status, phase=phase, is_strict=is_strict, reason=reason)
    else:
        watch.record(status, call.excinfo.value, call.excinfo.tb, phase, is_strict, reason)


def _skip_reason(report: Any) -> str:
    """Return why a test was skipped. pytest gives it as (file, line, "Skipped: reason")."""
    if not isinstance(report.longrepr, tuple):
        return ""
    return channel.text(report.longrepr[-1]).replace("Skipped: ", "", 1)


def _complaint(report: Any, call: Any) -> str:
    """Return the text of a failure. Before version 6, pytest raises its own as exceptions."""
    return channel.text(report.longrepr if call.excinfo is None else call.excinfo.value)


def _name(item: Any) -> str:
    """Return a test's name within its file, such as `TestCart::test_total[2]`."""
    return selection.plain_name(item.nodeid.partition("::")[2].replace("::()::", "::"))


def _file(node: Any) -> str:
    """Return the path of a test's or a collector's file, in any version of pytest."""
    return str(getattr(node, "path", None) or node.fspath)
