"""Checking that the files in a run's folder have not been changed since its verdict was given.

A run's record (`run.json`) stores a hash of each test, patch or suite that its answer rests on. The
hash of a test or a suite is called its seal. `show` and `pin` call `require_intact`, so that an old
verdict is never presented with edited files.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from failfirst.errors import InputError
from failfirst.judge.sealed import judged_fix, sealed_patch
from failfirst.runs.folder import CHECKED_PATCH
from failfirst.runs.record import CheckRecord, CodeRecord, PromptRunRecord, RunRecord


def require_intact(record: RunRecord) -> None:
    """Raise InputError if the run's test, patch or suite does not match the hash in its record."""
    if isinstance(record, CodeRecord) and record.test:
        sealed_patch(record)
    judged_fix(record)
    if isinstance(record, CheckRecord) and record.checked_sha256 and record.verdict:
        _require_checked_patch(record)
    prompt = record.prompt if isinstance(record, PromptRunRecord) else None
    if prompt and prompt.seal and record.status in ("passed", "failed"):
        _require_suite(record, prompt.seal)


def _require_checked_patch(record: CheckRecord) -> None:
    """Raise InputError if the stored copy of the judged patch has been changed."""
    file = Path(record.out, CHECKED_PATCH)
    patch = file.read_bytes() if file.is_file() else b""
    if hashlib.sha256(patch).hexdigest() != record.checked_sha256:
        raise InputError(
            f"{file} is not the patch that was judged.", "Run `failfirst check` again."
        )


def _require_suite(record: RunRecord, seal: str) -> None:
    """Raise InputError if the stored copy of a prompt's test suite no longer has this seal."""
    from failfirst.prompt.suite.reading import TESTS, read_suite

    if TESTS not in record.files:  # a file of the user's had that name, so no copy was kept
        return
    file = Path(record.out, TESTS)
    with suppress(InputError):
        if read_suite(file).seal == seal:
            return
    raise InputError(
        f"The seal is broken: {file} is not the suite of this run.",
        f"Restore the file, or run `failfirst {record.command}` again.",
    )
