import json
from pathlib import Path

import pytest

from failfirst.languages.python.behaviour.changed_code import Mark
from failfirst.languages.python.behaviour.probe_runs import ProbeOutput
from failfirst.languages.python.behaviour.reach import MarkWatcher

REACHED = {"event": "mark", "mark": 0, "stack": []}
STARTED = {"event": "test", "file": "/project/test_lib.py", "name": "test", "clock": 0}


@pytest.mark.parametrize(
    ("messages", "counts"),
    [([STARTED, REACHED], True), ([REACHED, STARTED], False)],
    ids=["in a test", "before any test"],
)
def test_a_change_is_reached_only_if_a_test_reaches_it(messages, counts):
    lines = [json.dumps(message).encode() for message in messages]
    report = ProbeOutput(lines, Path("/project"), was_stopped=False)
    marks = [Mark("lib.py", 2, "statement", "function")]
    watcher = MarkWatcher(marks, {"test_lib.py::test": 0.0}, lambda task, deadline: report)
    watcher.watch_first(["test_lib.py::test"], seconds=1, deadline=float("inf"))
    assert watcher.has_reached_every_change is counts
