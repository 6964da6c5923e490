"""Finding the sealed tests that earlier runs wrote, so that no model need write them again.

This is for `bench patches --tests`. An instance is one bug of the benchmark, and a `repro` run is
the folder in which a test for it was written. A sealed test was shown to fail on the buggy code,
and stored with a hash (its seal), which is broken if the test has been edited.
"""

from collections.abc import Sequence
from pathlib import Path

from failfirst.bench.folder import FIRST_REPEAT, SHARED_TEST
from failfirst.errors import InputError
from failfirst.judge.sealed import sealed_patch
from failfirst.runs.folder import RECORD, read_run
from failfirst.runs.record import ReproRecord, RunRecord

_ADVICE = "Give the --out of a `bench` run, or a folder of `repro` runs named by instance id."


def find_test_runs(folder: Path, instance_ids: Sequence[str]) -> dict[str, ReproRecord]:
    """Return the `repro` run of each instance that has one in `folder`, with or without a test.

    Raises InputError if none has, or if a seal is broken.
    """
    folder = folder.expanduser()
    found = {}
    for instance_id in instance_ids:
        task = folder / "tasks" / instance_id
        places = (task / SHARED_TEST, task / FIRST_REPEAT, folder / instance_id)
        if place := next((each for each in places if (each / RECORD).is_file()), None):
            found[instance_id] = _checked(read_run(place))
    if not found:
        raise InputError(f"{folder} has no run for any of these instances.", _ADVICE)
    return found


def _checked(run: RunRecord) -> ReproRecord:
    """Return the run if it is a finished `repro` run whose seal is intact. Raises InputError."""
    # In a run of another command, such as `fix`, a patch may have influenced which test was kept.
    if not isinstance(run, ReproRecord) or run.command != "repro":
        raise InputError(f"{run.out} is a run of `{run.command}`.", _ADVICE)
    if run.status == "running":
        raise InputError(f"The run in {run.out} is still going on.", "Wait until it has ended.")
    if run.test:
        sealed_patch(run)
    return run
