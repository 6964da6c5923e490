"""Reading what the hooks report. Needs no Node.js."""

import io
import json
import random
from pathlib import Path

from failfirst.judge.outcomes import Status
from failfirst.languages.javascript.running.messages import MessageReader
from failfirst.workspace.process import Finished


def file_run(path, **statuses):
    """A status of None is for a test that never ends."""
    messages = [{"event": "file_started"}]
    for title, status in statuses.items():
        test = f"{path}::{title}"
        messages += [{"event": "collected", "test": test}, {"event": "started", "test": test}]
        messages += [{"event": "ended", "test": test, "status": status}] if status else []
    messages += [{"event": "file_ended"}] if all(statuses.values()) else []
    return b"".join(json.dumps(each | {"file": path}).encode() + b"\n" for each in messages)


FINISHED = b'{"event": "finished"}\n'


def read(*pieces):
    reader = MessageReader(Path("/checkout"))
    for piece in pieces:
        reader.read(io.BytesIO(piece))
    reader.end_command(Finished(0, ""), ".")
    return reader.finish(Finished(0, ""))


def test_it_does_not_matter_where_a_read_ends():
    data = file_run("a.js", x="passed", y="skipped") + FINISHED
    whole = read(data)
    assert (len(whole.outcomes), whole.ended_normally) == (2, True)
    for cut in random.Random(0).sample(range(len(data)), 50):
        assert read(data[:cut], data[cut:]) == whole


def test_a_run_that_is_cut_short_or_damaged_did_not_end_normally():
    data = file_run("a.js", x="passed")
    assert not read(data).ended_normally
    assert not read(data, b'{"event": 3}\n', FINISHED).ended_normally


def test_a_file_that_runs_twice_gets_its_worse_outcomes():
    first, second = (
        file_run("a.js", x="failed", y="skipped"),
        file_run("a.js", x="passed", y="passed"),
    )
    outcomes = read(first, second, FINISHED).outcomes.values()
    assert [outcome.status for outcome in outcomes] == [Status.FAILED, Status.PASSED]


def test_a_test_that_died_is_the_unfinished_one_although_other_files_ran_after_it():
    results = read(file_run("a.js", x=None), file_run("b.js", y="passed"), FINISHED)
    assert (results.unfinished_test.id, results.ended_normally) == ("a.js::x", False)
