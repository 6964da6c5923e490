"""Each long command, stopped at a random moment."""

import json
import os
import random
import signal
from pathlib import Path

import pytest
from ordeals import ANSWERS, RESUMED, ROUNDS, require_readable, require_the_right_answer

from failfirst.runs.record import FixRecord

pytestmark = pytest.mark.stress


@pytest.mark.parametrize("number", ROUNDS)
@pytest.mark.parametrize("blow", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("name", ANSWERS)
def test_a_stopped_command_leaves_a_readable_run_and_nothing_else(
    site, tmp_path, name, blow, number, record_property
):
    started, out = site.under_way(name, random.Random(f"{name} {blow} {number}"), tmp_path)
    # A terminal signals the whole group, and `kill` only the one process.
    (os.killpg if blow == "SIGINT" else os.kill)(started.process.pid, signal.Signals[blow])
    ended = started.end()
    site.require_no_trace()
    record = require_readable(name, out)
    record_property("ending", f"{ended.returncode} {record and record.status}")
    assert ended.returncode in (0, 130, -signal.Signals[blow]), ended.stderr
    if ended.returncode == 130:
        assert "Traceback" not in ended.stderr
        assert json.loads(ended.stdout.splitlines()[-1])["status"] == "interrupted"
    assert record is None or record.status in (ANSWERS[name], "interrupted")
    if blow == "SIGKILL":  # whatever it left half done must not harm the next run
        can_resume = name in RESUMED or (isinstance(record, FixRecord) and record.repair)
        resume = ["--resume"] if can_resume else []
        require_the_right_answer(name, site.start(name, "--out", out, *resume).end())
        if not name.startswith("prompt") and not (resume and record and record.exit_code == 0):
            assert not any(Path(os.environ["XDG_CACHE_HOME"], "failfirst/scratch").iterdir())
