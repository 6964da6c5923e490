"""What the user brings to `fix`: a patch to start from (`--from`), and tests (`--tests`).

`jobs/fix.py` calls this file to check both, and to store them in the run's folder and in `state`,
the saved progress of the repair. The base is the checkout before any fix. A sealed test is one that
an earlier run showed to fail, and stored with a hash.
"""

from dataclasses import dataclass
from pathlib import Path

from failfirst.errors import InputError
from failfirst.jobs.check import adopt_test
from failfirst.jobs.given_tests import GivenTests
from failfirst.jobs.left_out import require_no_left_out_file
from failfirst.judge.edits import is_prose
from failfirst.judge.judge import Judge
from failfirst.languages.project import Project
from failfirst.repair.run_files import FROM_PATCH, round_patch
from failfirst.repair.source_only import left_out_note, source_only
from failfirst.runs.folder import TEST_PATCH, RunFolder
from failfirst.runs.record import CheckRecord, FixRecord, Repair, Round
from failfirst.workspace.files import Changes
from failfirst.workspace.patches import Patch


@dataclass(frozen=True)
class StartingPatch:
    """Someone's attempt at the fix (--from). It counts as the first round of repair, round 0."""

    patch: Patch
    file: Path | None = None
    """The patch's file, or None if it had none. It is left out of the base, so that the model which
    writes the test cannot read the fix."""

    @classmethod
    def from_file(cls, path: Path) -> "StartingPatch":
        return cls(Patch.from_file(path), path.expanduser().resolve())


def take_starting_patch(
    run: RunFolder[FixRecord], state: Repair, project: Project, patch: Patch
) -> Changes:
    """Record the patch's changes to source as Round 0, and return them."""
    changes = patch.changes(project.base)
    if changes is None:
        raise InputError(
            f"The checkout has the changes of {patch.name} already, so the tester would see them.",
            "Check out the commit before them, or take them out with `git apply --reverse`.",
        )
    require_no_left_out_file(project.base, changes)
    project.language.builder.require_current(project.language.split(changes).source)
    # A new changelog entry is part of the fix. A SUMMARY.md at the root is an agent's notes.
    documentation = [path for path in changes if is_prose(path) and "/" in path]
    fix = source_only(project, changes, documentation)
    if not fix:
        raise InputError(
            f"{patch.name} changes no source, so there is no fix to repair.",
            "Leave --from out. If it is a patch of tests, give it as --tests.",
        )
    run.write(FROM_PATCH, patch.data)
    run.write(round_patch(0), project.base.diff(fix))
    state.from_patch = FROM_PATCH
    state.rounds.append(Round(number=0, patch=round_patch(0), summary="Given as --from."))
    if left_out := [path for path in sorted(changes) if path not in fix]:
        run.emit("note", text=left_out_note(left_out))
    return fix


def stored_from_patch(record: FixRecord) -> bytes | None:
    """Return the patch that a run was given as --from, if it had one."""
    file = Path(record.out, FROM_PATCH)
    return file.read_bytes() if FROM_PATCH in record.files and file.is_file() else None


def take_own_tests(
    run: RunFolder[FixRecord],
    state: Repair,
    project: Project,
    judge: Judge,
    own: GivenTests,
    starting_fix: Changes,
) -> None:
    """Record the tests of --tests. Raises InputError, before anything is paid for, unless they
    fail on the base or with `starting_fix`."""
    base = project.base
    (tests,) = own.resolve(project, {})
    decision = judge.judge({}, [tests]).decision
    is_failing = decision.verdict == "not_fixed"
    if decision.verdict == "unproven" and starting_fix:
        is_failing = judge.judge(starting_fix, [tests]).decision.verdict == "regression"
    if not is_failing:
        raise InputError(
            f"The tests of --tests cannot judge a fix. {decision.reason}",
            "Give tests that fail every time on the checkout as it stands, or with the patch of "
            "--from.",
        )
    state.test_sources = [*map(str, own.paths), *(record.out for record, _ in own.sealed)]
    if own.sealed:
        earlier, patch = own.sealed[0]
        adopt_test(run, earlier, patch)
        challenge = earlier.challenge if isinstance(earlier, CheckRecord) else None
        if challenge and challenge.test and challenge.outcome == "fault_found":
            state.explanations = {challenge.test: challenge.reason}
        return
    state.own_tests = list(tests.named)
    if tests.changes:
        run.write(TEST_PATCH, base.diff(tests.changes))
        run.record.test_patch = str(run.path / TEST_PATCH)
