"""Reading test2json's events. None of this needs Go."""

import io
import json
import random

from failfirst.judge.outcomes import Status
from failfirst.languages.go.running.events import EventLog


def lines(*events):
    return b"".join(json.dumps({"Action": a, "Test": t}).encode() + b"\n" for a, t in events)


def test_added_events_never_undo_a_failure_however_the_stream_is_cut():
    generator = random.Random(0)
    for _ in range(200):
        events = [("run", "TestA"), ("fail", "TestA")]
        for _ in range(generator.randrange(6)):
            forged = generator.choice(["run", "pass", "skip", "pause", "cont"]), "TestA"
            events.insert(generator.randint(0, len(events)), forged)
        data = b"not json\n[1]\n" + lines(*events)
        stream = io.BytesIO()
        log, cut = EventLog(stream, ["TestA"]), generator.randrange(len(data))
        for part in (data[:cut], data[cut:]):
            start = stream.tell()
            stream.write(part)
            stream.seek(start)
            log.read()
        assert log.ended["TestA"].status is Status.FAILED


def test_a_result_counts_only_for_a_test_that_was_asked_for_and_began():
    data = lines(("pass", "TestA"), ("run", "TestB"), ("pass", "TestB"))
    log = EventLog(io.BytesIO(data), ["TestA"])
    log.read()
    assert log.ended == {}


def test_a_parallel_test_is_not_running_while_it_waits():
    data = lines(("run", "TestA"), ("pause", "TestA"), ("run", "TestB"), ("run", "TestB/row"))
    log = EventLog(io.BytesIO(data), ["TestA", "TestB"])
    log.read()
    assert list(log.running) == ["TestB", "TestB/row"]
