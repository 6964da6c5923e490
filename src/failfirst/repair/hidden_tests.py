"""The tests that judge a repair, as the run's folder holds them.

They are hidden from whoever writes the fix. Usually they are a sealed test: one that was shown to
fail on the base (the code before any fix), and stored as `test.patch` with a hash, its seal.
Otherwise they are the user's own, from --tests. Their origin says whether the fix's author could
have written them.
"""

from failfirst.judge.evidence import GivenTestSet, TestOrigin
from failfirst.judge.seal import is_intact
from failfirst.judge.sealed import sealed_patch
from failfirst.repair.run_files import BEFORE_UPDATE_PATCH
from failfirst.runs.folder import DISPUTED_PATCH, TEST_PATCH, RunFolder
from failfirst.runs.record import FixRecord, Repair, SealedTest
from failfirst.workspace.base import Base
from failfirst.workspace.patches import Patch


def hidden_tests(run: RunFolder[FixRecord], state: Repair, base: Base) -> GivenTestSet | None:
    """Return the sealed test, or else the user's own tests, or else None.

    Raises InputError if the seal is broken.
    """
    record = run.record
    if record.test:
        _undo_unrecorded_rewrite(run, record.test)
        patch = Patch(sealed_patch(record), TEST_PATCH)
        return GivenTestSet.sealed(record.test, patch.changes(base) or {})
    if state.own_tests is None:
        return None
    changes = base.changes((run.path / TEST_PATCH).read_bytes()) if record.test_patch else {}
    origin = TestOrigin.BEFORE_FIX
    if state.from_patch:
        # There was a fix already, and its author may have written a patch of tests too.
        origin = TestOrigin.BASE if state.own_tests else TestOrigin.UNKNOWN
    return GivenTestSet(changes, origin, state.own_tests)


def _undo_unrecorded_rewrite(run: RunFolder[FixRecord], test: SealedTest) -> None:
    """Restore `test.patch` from an earlier copy if it does not match the recorded seal.

    A run that replaces its test can be killed after rewriting the file, but before recording the
    new seal. Nothing is restored unless a copy matches the recorded seal.
    """
    file = run.path / TEST_PATCH
    if file.exists() and is_intact(test, file.read_bytes()):
        return
    for name in (DISPUTED_PATCH, BEFORE_UPDATE_PATCH):
        if name in run.record.files and is_intact(test, earlier := (run.path / name).read_bytes()):
            run.write(TEST_PATCH, earlier)
