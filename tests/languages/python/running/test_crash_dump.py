import io
import json
import random

from failfirst.judge.outcomes import Frame
from failfirst.languages.python.running.messages import ProbeMessageReader
from failfirst.workspace.process import Finished

DUMP = b"""Fatal Python error: Segmentation fault

Stack (most recent call first):
  File "/r/caf\\xe9.py", line 2 in brew
  File "/r/t.py", line 7 in test
""".splitlines(keepends=True)


def event(name, **fields):
    return json.dumps({"event": name, "file": "/r/t.py", "name": "test[1]", **fields}).encode()


def outcome_of(lines):
    channel = io.BytesIO(b"".join(line.removesuffix(b"\n") + b"\n" for line in lines))
    results = ProbeMessageReader(channel, lambda file: file.removeprefix("/r/")).finish(
        Finished(139, "")
    )
    assert not results.errors
    return results.outcomes["t.py::test[1]"]


def test_a_crash_has_its_frames_and_its_phase():
    outcome = outcome_of([event("start"), *DUMP])
    assert (outcome.status, outcome.phase) == ("died", "call")
    assert outcome.failure.frames == (Frame("t.py", 7, "test"), Frame("café.py", 2, "brew"))
    assert outcome_of([event("start"), *DUMP[:-1]]).phase == "setup"


def test_a_childs_crash_is_not_the_tests():
    outcome = outcome_of([event("start"), *DUMP, event("result", status="passed")])
    assert (outcome.status, outcome.failure) == ("passed", None)


def test_a_damaged_dump_is_still_a_death():
    chance = random.Random(0)
    for _ in range(300):
        noise = [b"\\", b"\\ud800", b"\\x", b"\xff", b'"', b"9" * 30]
        cuts = [(line, chance.randrange(20, 50)) for line in DUMP]
        lines = [line[:at] + chance.choice(noise) + line[at:] for line, at in cuts]
        assert outcome_of([event("start"), *lines]).status == "died"
