"""`fix`: getting a test for a report, and then a patch that passes it. `--resume` continues a run
that stopped.

One model, the tester, writes a test that fails on the base (the checkout before any fix). The test
is sealed with a hash. Another model or a command-line agent, the repairer, then writes the fix
without seeing the test, and the judge runs the tests to give a verdict. Everything is saved in the
run's folder.

In this file, `given` holds the settings that the user passed explicitly. A `client` is a coding
assistant that calls failfirst over MCP. It plays the roles itself in place of a model, and has
tools of its own, so failfirst cannot hide files from it.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from failfirst.errors import InputError
from failfirst.jobs.check import note_what_a_client_may_read, record_decision
from failfirst.jobs.fix_inputs import (
    StartingPatch,
    stored_from_patch,
    take_own_tests,
    take_starting_patch,
)
from failfirst.jobs.given_tests import GivenTests
from failfirst.jobs.housekeeping import stored_runs
from failfirst.jobs.participants import ExternalClient, Participants
from failfirst.jobs.project import prepared
from failfirst.jobs.repro import find_test
from failfirst.judge.judge import Judge
from failfirst.languages.mixed.repository import Subject
from failfirst.languages.opening import PatchReader, find_checkout
from failfirst.languages.project import PYTHON, Project
from failfirst.repair.agent import Agent
from failfirst.repair.hidden_tests import hidden_tests
from failfirst.repair.loop import RepairLoop
from failfirst.repro.reading.report import Report
from failfirst.runs.catalogue import is_default
from failfirst.runs.events import Emit, discard
from failfirst.runs.folder import RunFolder, own_files, read_run
from failfirst.runs.record import FixRecord, ProjectRecord, Repair
from failfirst.settings import load_settings
from failfirst.workspace.base import Origin

# Settings that --resume does not take from the run's folder. The values of `env` may be secrets.
# The others could weaken the sandbox or install packages, and the folder may be a stranger's.
_NEVER_STORED = {"env", "sandbox", "image", "allow_network", "install", "install_from_patch"}
# `accept_changed` stops the judge from objecting that an old test was rewritten. If the user's
# --tests rewrite one, that is intended. If the tester does, or the fix edits a doctest,
# `repair.outdated` notices that itself, and the verdict is still `behaviour_changed`.
_ALWAYS = {"accept_changed": True}
# Each file that is hidden from --agent adds arguments to bubblewrap, which takes a limited number.
_MOST_RUNS_HIDDEN = 200


def run_fix(
    report: Report,
    tests: Sequence[str],
    repo: Path,
    given: Mapping[str, Any],
    out: Path | None,
    emit: Emit = discard,
    *,
    start: StartingPatch | None = None,
    agent: Agent | None = None,
    client: ExternalClient | None = None,
) -> FixRecord:
    """Start a new run, and return its record once there is a verdict.

    `tests` are the values of --tests. `start` is --from, and `agent` is --agent. Raises
    FailfirstError, after recording it, when there is no verdict.
    """
    checkout, own = find_checkout(repo), GivenTests.read(tests)
    if len(own.sealed) + len(own.patches) + bool(own.nodes) > 1:
        raise InputError("`fix` takes one set of tests.", "Give one run, one patch, or test ids.")
    settings, notes = load_settings(checkout.project, {**given, **_ALWAYS})
    participants = Participants(settings, given, fixing=True, agent=agent, client=client)
    skip = [*own.paths, start.file] if start and start.file else own.paths
    with RunFolder[FixRecord](out, "fix", report.text, emit) as run:
        origin, subject = Origin(skip), Subject(report.text, own.files)
        with prepared(run, checkout, settings, origin, notes, _reader_of(start), subject) as opened:
            project, judge = opened.project, opened.judge
            state = Repair(settings={}, variables=sorted(given.get("env") or ()))
            fix = take_starting_patch(run, state, project, start.patch) if start else {}
            if tests:
                take_own_tests(run, state, project, judge, own, fix)
            _fix(run, state, project, judge, report, participants)
    return run.record


def resume_fix(
    folder: Path,
    given: Mapping[str, Any],
    emit: Emit = discard,
    *,
    start: StartingPatch | None = None,
    agent: Agent | None = None,
    client: ExternalClient | None = None,
) -> FixRecord:
    """Continue the run in `folder` with its stored settings, overridden by `given`. If it began
    with --from, `start` may repeat that patch, but need not."""
    earlier = read_run(folder)
    if not isinstance(earlier, FixRecord) or earlier.repair is None or earlier.project is None:
        raise InputError(
            f"{folder} holds no run of `fix` that had begun its work.",
            "Start one without --resume.",
        )
    state, stored_project = earlier.repair, earlier.project
    if start and start.patch.data != stored_from_patch(earlier):
        raise InputError(
            f"The run in {folder} did not start from {start.patch.name}.",
            "Leave --from out to go on with it, or --resume to start a new run.",
        )
    if earlier.status == "proven":
        return earlier
    if state.by_agent and not (
        agent or client or given.get("model") or given.get("repairer_model")
    ):
        raise InputError(
            "The run had --agent, whose command is not stored.",
            "Give it again, or name a model to go on with.",
        )
    opened_in = stored_project.opened_in or stored_project.folder
    checkout = find_checkout(Path(stored_project.root, opened_in))
    stored = {key: value for key, value in state.settings.items() if key not in _NEVER_STORED}
    if given.get("model"):  # another model is not at the old one's address
        stored = {k: v for k, v in stored.items() if not k.endswith(("_model", "_base_url"))}
    given = stored | {key: value for key, value in given.items() if value is not None}
    settings, notes = load_settings(checkout.project, {**given, **_ALWAYS})
    if lacking := [name for name in state.variables if name not in settings.env]:
        raise InputError(
            f"The run had --env {lacking[0]}, whose value is not stored.", "Give it again."
        )
    if agent and stored.get("repairer_model") == given.get("repairer_model"):
        given.pop("repairer_model", None)  # the agent takes over from it
    participants = Participants(settings, given, fixing=True, agent=agent, client=client)
    participants.earlier = earlier.spend
    with RunFolder[FixRecord](folder, "fix", earlier.report, emit, earlier) as run:
        origin, subject = Origin(tree=stored_project.base_tree), Subject(resumed=stored_project)
        with prepared(run, checkout, settings, origin, notes, _reader_of(start), subject) as opened:
            project = opened.project
            if project.base.tree != stored_project.base_tree:
                run.record.project = stored_project
                raise InputError(
                    "The run's base is no longer stored, and the checkout has changed since.",
                    "Start a new run. `--tests` can take this run's test.",
                )
            _fix(run, state, project, opened.judge, Report(earlier.report), participants)
    return run.record


def _reader_of(start: StartingPatch | None) -> PatchReader:
    """Return a function that reads the changes of --from, once the base is known. Opening the
    project needs those changes, because they may add dependencies."""
    return lambda base: (start.patch.changes(base) if start else None) or {}


def _fix(
    run: RunFolder[FixRecord],
    state: Repair,
    project: Project,
    judge: Judge,
    report: Report,
    participants: Participants,
) -> None:
    """Write a test unless the run has one, repair, and record the verdict. New and resumed runs
    both come here."""
    record = run.record
    state.settings = _storable(project)
    state.by_agent = participants.agent is not None
    state.by_client |= participants.client is not None
    record.repair, record.model = state, participants.repairer_name
    state.tester_model = participants.tester_name if state.own_tests is None else None
    run.save()
    if record.test is None and state.own_tests is None and state.no_test is None:
        if no_test := find_test(run, project, report, participants):
            # More budget may yet give a test, so that is left open for --resume.
            state.no_test = None if no_test.ran_out else no_test.reason
            run.emit("note", text=f"There is no test. {no_test.reason}")
            run.save()
    if participants.client:
        note_what_a_client_may_read(run)
    hidden = [run.path, *map(Path, state.test_sources)]
    if participants.agent:
        hidden += _other_runs(run)
    roles = participants.fixer(hidden), participants.tester()
    tests = hidden_tests(run, state, project.base)
    loop = RepairLoop(run, state, project, judge, report, tests, roles)
    record_decision(run, loop.run())


def _other_runs(run: RunFolder[FixRecord]) -> list[Path]:
    """Return the files of this project's other runs, which may hold the same test.

    Runs in failfirst's own folder are left out, because the agent's sandbox hides that whole
    folder. The others were put somewhere with --out. Only a run's own files are listed, because
    such a folder may hold the user's too.
    """
    assert run.record.project is not None
    root = run.record.project.root
    records = [
        record
        for record in (stored.record for stored in stored_runs() if not is_default(stored.folder))
        if isinstance(record, ProjectRecord) and record.project and record.project.root == root
    ]
    return [
        path
        for record in records[:_MOST_RUNS_HIDDEN]
        for folder in [Path(record.out)]
        if folder != run.path
        for path in (*map(folder.joinpath, own_files(record)), *folder.glob("earlier-*"))
    ]


def _storable(project: Project) -> dict[str, Any]:
    """Return the settings that --resume should reuse."""
    chosen = project.settings.model_dump(mode="json", exclude_unset=True, exclude=_NEVER_STORED)
    if project.language_name == PYTHON:
        chosen["python"] = project.program
    return chosen
