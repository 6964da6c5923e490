"""Recording what each test uses and what state it leaves, so that later runs can skip tests.

The adapter of each test runner calls these functions. They do nothing unless failfirst has asked
for a recording. *Usage* is which functions and files a test uses (`usage.py`). It is kept by
*span*: one test function, one shared fixture, or the set-up. *State* is a snapshot of the modules'
values at the "start" and the "end" of the tests (`state.py`).
"""

import atexit
import contextlib
import json
import os
from typing import TYPE_CHECKING, Any, Dict, Iterable, Iterator, Optional

from . import channel
from .set_up import SetUpWatch

if TYPE_CHECKING:
    from .state import Snapshot, Snapshots
    from .usage import UsageRecorder

_recorder: Optional["UsageRecorder"] = None
_snapshots: Optional["Snapshots"] = None
_set_up = SetUpWatch()
_has_collected = False
_runners_values: Dict[str, "Snapshot"] = {"start": {}, "end": {}}
_process = os.getpid()


def install(settings_file: str, is_child: bool) -> None:
    """Start recording as the JSON file says. `is_child` is True in a process that a test
    started."""
    global _recorder, _snapshots
    with open(settings_file, encoding="ascii") as file:
        settings = json.load(file)
    if settings["state"] and not is_child:
        from .state import Snapshots

        _snapshots = Snapshots(settings["root"], settings["ignored_methods"])
    if settings["usage"]:
        from .usage import UsageRecorder

        _recorder = UsageRecorder(settings, is_child)
        _recorder.install()
    atexit.register(_finish)


def records_usage() -> bool:
    """Return True if this run records which functions and files each test uses."""
    return _recorder is not None


def records_state() -> bool:
    """Return True if this run takes snapshots of the modules' values."""
    return _snapshots is not None


def collection_ended() -> None:
    """Call this once the tests are imported, and before anything is set up for them."""
    global _has_collected
    if _has_collected:
        return
    _has_collected = True
    if _recorder:
        _recorder.finish()  # taking the snapshot is no part of what the project does
    if _snapshots:
        _send("start", _snapshots.take(with_class_attributes=True))
    enter("<set-up>")


def set_up_began() -> None:
    """Call this if the runner is about to make its databases."""
    if _snapshots and not _recorder:
        _set_up.start()


def set_up_ended() -> None:
    """Add to the "start" snapshot what the set-up has left outside Python, if that can be read."""
    databases = _set_up.stop()
    if databases:
        note_value("start", "<set-up>", "databases", databases)


def enter(span: str) -> None:
    """Count whatever runs from now on for this span."""
    if _recorder:
        _recorder.switch(span)


def enter_test(file: str, name: str) -> None:
    """Begin a test's span. All cases of a parametrised function share one."""
    enter(f"{channel.absolute(file)}::{name.partition('[')[0]}")


def test_needs(shared_names: Iterable[str]) -> None:
    """Say which shared fixtures the present test depends on."""
    if _recorder:
        _recorder.add_needs(map(shared_span, shared_names))


def shared_span(name: str) -> str:
    """Return the name of the span for a shared fixture."""
    return f"<shared> {name}"


def present_span() -> str:
    """Return the name of the span that is being recorded, or an empty string."""
    return _recorder.span if _recorder else ""


@contextlib.contextmanager
def shared(name: str) -> Iterator[None]:
    """Count what runs in the block for every test that needs `name`."""
    previous = present_span()
    enter(shared_span(name))
    try:
        yield
    finally:
        enter(previous)


def note_value(moment: str, file: str, name: str, value: Any) -> None:
    """Add to the "start" or "end" snapshot a value that the runner holds, and no module does."""
    if _snapshots:
        digests = _runners_values[moment].setdefault(file, {})
        try:
            digest = _snapshots.digest(value)
        except Exception:
            digest = hash(os.urandom(8))  # so that it counts as changed
        digests[name] = hash((digests.get(name, 0), digest))


def _finish() -> None:
    """At exit, end the last span and send the "end" snapshot."""
    if _recorder:
        _recorder.finish()
    if _snapshots and _has_collected and os.getpid() == _process:
        _send("end", _snapshots.take(with_class_attributes=False))
        for moment, snapshot in _runners_values.items():
            _send(moment, snapshot)


def _send(moment: str, snapshot: "Snapshot") -> None:
    """Send a snapshot to failfirst, one message for each file."""
    for file, digests in snapshot.items():
        channel.send("state", moment=moment, file=file, digests=digests)
