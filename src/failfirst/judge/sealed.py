"""Saves a sealed test in a run's folder, and reads a run's patches back, checking for edits.

A run is one use of a command such as `failfirst repro`, and its record is its run.json. A test is
sealed (hashed) once it has passed the gate, by failing for the reported reason. Guards are the new
tests beside it that pass already.
"""

import hashlib
from pathlib import Path
from typing import Literal

from failfirst.errors import InputError
from failfirst.judge.bundle import Bundle
from failfirst.judge.outcomes import Results, Status
from failfirst.judge.seal import is_intact
from failfirst.runs.folder import FIX_PATCH, TEST_PATCH, RunFolder
from failfirst.runs.record import CodeRecord, FixRecord, RunRecord, SealedTest


def record_test(
    run: RunFolder[CodeRecord], bundle: Bundle, test: SealedTest, method: Literal["report", "model"]
) -> None:
    """Save a sealed test and its patch in a run's folder. `method` is "model" if a model wrote the
    test, and "report" if it was made without one, as from a bug report's own code."""
    run.write(TEST_PATCH, bundle.patch)
    record = run.record
    record.test, record.test_patch, record.method = test, str(run.path / TEST_PATCH), method
    run.save()


def sealed_test_passes(test: SealedTest, results: Results) -> bool:
    """Return True if every test that was sealed passes in a run, guards included."""
    sealed = [*test.guards, *(failure.test for failure in test.failures)]
    outcomes = [results.outcomes.get(each) for each in sealed]
    return all(outcome and outcome.status is Status.PASSED for outcome in outcomes)


def sealed_patch(record: CodeRecord) -> bytes:
    """Return a run's test patch. Raises InputError if it is not the one that was sealed."""
    file = Path(record.out, TEST_PATCH)
    patch = file.read_bytes() if file.is_file() else b""
    if record.test is None or not is_intact(record.test, patch):
        raise InputError(
            f"The seal is broken: {file}, or its contract, is not what passed the gate.",
            "Run `failfirst repro` again. To use an edited patch anyway, `git apply` it.",
        )
    return patch


def judged_fix(record: RunRecord) -> bytes:
    """Return a run's fix, or nothing if it has none. Raises InputError if it is not the one that
    was judged."""
    if not isinstance(record, FixRecord) or record.fix_patch is None or record.repair is None:
        return b""
    file = Path(record.out, FIX_PATCH)
    patch = file.read_bytes() if file.is_file() else b""
    if record.verdict and hashlib.sha256(patch).hexdigest() != record.repair.sha256:
        raise InputError(
            f"{file} is not the patch that was judged.",
            f"Judge it as it is now: failfirst check --patch {file} --tests {record.out}",
        )
    return patch
