"""`--candidates`: having several tests written, and choosing the best.

Each candidate test comes from a tester who read a different form of the report. Meanwhile repairers
write surrogates: throwaway fixes, made without any test. The test that passes with the most
surrogates is the least likely to reject a right fix, so it is chosen.

A tester is a model that writes a test, and a repairer is one that writes a fix. A form is the bug
report as written, or a rewording of it. A candidate competes only if it passed the gate, which
checks that it fails on the unfixed code for the reported reason.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import mean
from typing import TypeVar

from failfirst.agents.budget import BudgetSpent
from failfirst.agents.role import Role
from failfirst.errors import ModelError
from failfirst.judge.bundle import Bundle
from failfirst.judge.checks.strength import never_ran
from failfirst.judge.edits import edits_of
from failfirst.judge.sealed import sealed_test_passes
from failfirst.judge.trace import Trace, lines_run
from failfirst.languages.project import run_tests
from failfirst.protocols import BuildFailed
from failfirst.repair.repairer import Repairer
from failfirst.repro.rewrites import FORMS, rewritten
from failfirst.repro.tester import NoTest, TesterResult
from failfirst.repro.writing import WritingInputs, write_test
from failfirst.runs.events import Emit
from failfirst.runs.folder import RunFolder
from failfirst.runs.record import Candidate, CandidateSelection, CodeRecord, Diagnosis, SealedTest
from failfirst.workspace.files import Changes
from failfirst.workspace.parallel import check_cancelled, in_parallel

T = TypeVar("T")

AS_WRITTEN, FROM_CODE = "as written", "the report's own code"


@dataclass
class _CandidateTest:
    """One tester's work. `source` names the form of the report that it read."""

    source: str
    ending: TesterResult | None = None
    """The test's patch and its sealed record as a pair, or NoTest with the reason. None until the
    tester has finished."""
    diagnosis: Diagnosis | None = None


class CandidateChooser:
    """Has the candidates and the surrogates written, and runs each test with each fix."""

    def __init__(
        self, run: RunFolder[CodeRecord], inputs: WritingInputs, tester: Role, repairer: Role
    ) -> None:
        self._run, self._inputs, self._project = run, inputs, inputs.project
        self._tester, self._repairer = tester, repairer
        self._failures: list[ModelError] = []
        self._ran_out = False

    def select(self, candidates: int, surrogates: int) -> tuple[TesterResult, bool]:
        """Return the chosen test, or why there is none, and whether it was a model's. The test made
        from the report's own code competes too."""
        run = self._run
        written = [_CandidateTest(form) for form in [AS_WRITTEN, *FORMS][:candidates]]
        fixes_by_name: dict[str, Changes] = {}
        tasks = [
            partial(self._write_candidate, n, candidate) for n, candidate in enumerate(written, 1)
        ]
        tasks += [
            partial(self._write_surrogate, n, fixes_by_name) for n in range(1, surrogates + 1)
        ]
        # They mostly wait for the model, so they may outnumber the processors.
        in_parallel(tasks, len(tasks) if self._project.workspaces.can_overlap else 1)
        gave_up = all(isinstance(e.ending, NoTest) and e.ending.gave_up for e in written)
        if self._inputs.attempt.sealed and not gave_up:
            written.append(_CandidateTest(FROM_CODE, self._inputs.attempt.sealed))
        run.emit("stage", name="run each test with each surrogate fix")
        fixes = dict(sorted(fixes_by_name.items()))
        rows = [
            self._try_with_surrogates(n, candidate, list(fixes.values()))
            for n, candidate in enumerate(written, 1)
        ]
        chosen = _best(written, rows)
        run.record.selection = CandidateSelection(
            candidates=rows, surrogates=list(fixes), chosen=chosen
        )
        if self._failures and not any(row.patch for row in rows[:candidates]):
            raise self._failures[0]
        if chosen is None:
            reason = f"No candidate passed the gate. The first: {rows[0].reason}"
            return NoTest(reason, gave_up=False, ran_out=self._ran_out), True
        if not any(rows[chosen].passes):
            run.emit("note", text="No test passes with a surrogate fix, so none is borne out.")
        candidate = written[chosen]
        run.record.diagnosis = candidate.diagnosis
        assert candidate.ending is not None
        return candidate.ending, candidate.source != FROM_CODE

    def _write_candidate(self, number: int, candidate: _CandidateTest) -> None:
        """Have a tester write one test, and fill in `candidate`."""
        emit, inputs = self._emit_as(f"candidate {number}"), self._inputs

        def write() -> TesterResult:
            form = candidate.source if candidate.source in FORMS else None
            text = form and rewritten(self._tester, inputs.report.text, form, emit)
            keep = partial(setattr, candidate, "diagnosis")
            return write_test(self._tester, inputs, emit, rewrite=text, on_diagnosis=keep)

        candidate.ending = self._catching_stops(write, lambda reason: NoTest(reason, gave_up=False))
        if not isinstance(candidate.ending, NoTest):
            self._run.write(f"candidate-{number}.patch", candidate.ending[0].patch)

    def _write_surrogate(self, number: int, fixes_by_name: dict[str, Changes]) -> None:
        """Have a repairer write one fix, and add it to `fixes_by_name` if there is one that
        builds."""
        emit, report = self._emit_as(f"surrogate {number}"), self._inputs.report.text
        with self._project.workspaces.open() as workspace:
            repairer = Repairer(self._repairer, self._project, workspace, report, emit)
            move = self._catching_stops(repairer.first, lambda reason: emit("note", text=reason))
            changes = repairer.patch()
        if move and changes:
            self._run.write(name := f"surrogate-{number}.patch", self._project.base.diff(changes))
            try:
                fixes_by_name[name] = {**self._project.language.builder.build(changes), **changes}
            except BuildFailed:
                emit("note", text=f"{name} does not build, and is left out.")

    def _catching_stops(self, work: Callable[[], T], otherwise: Callable[[str], T]) -> T:
        """Return `work()`. If the budget or the model stops it, return `otherwise(reason)`, so that
        the other conversations can go on."""
        try:
            return work()
        except BudgetSpent as spent:
            self._ran_out = True
            return otherwise(str(spent))
        except ModelError as error:
            self._failures.append(error)
            return otherwise(error.cause)

    def _emit_as(self, name: str) -> Emit:
        """Return an `emit` that marks each event with the name of the conversation that it is
        from."""

        def emit(kind: str, /, **fields: object) -> None:
            check_cancelled()
            self._run.emit(kind, **fields, by=name)

        return emit

    def _try_with_surrogates(
        self, number: int, candidate: _CandidateTest, fixes: Sequence[Changes]
    ) -> Candidate:
        """Run one candidate with each fix, and return its row for the run's record."""
        if not isinstance(candidate.ending, tuple):
            return Candidate(
                source=candidate.source,
                reason=candidate.ending.reason if candidate.ending else None,
            )
        bundle, test = candidate.ending
        self._run.write(name := f"candidate-{number}.patch", bundle.patch)
        tasks = [partial(self._coverage, bundle, test, fix) for fix in fixes]
        shares = in_parallel(tasks, self._project.workspaces.workers)
        return Candidate(
            source=candidate.source,
            patch=name,
            passes=[share is not None for share in shares],
            coverage=round(mean([s for s in shares if s is not None] or [0]), 3),
        )

    def _coverage(self, bundle: Bundle, test: SealedTest, fix: Changes) -> float | None:
        """Return the share of the fix's changed statements that the test runs. None if the test
        does not pass with the fix, and 0 if the runner cannot trace."""
        project, contract = self._project, test.contract
        changes = {**fix, **project.base.changes(bundle.patch)}
        nodes = [*contract.guard_nodes, *contract.test_nodes]
        if not sealed_test_passes(test, run_tests(project, changes, nodes)):
            return None
        if not project.runner.can_trace:
            return 0
        edits, source = edits_of(project.base, fix), project.language.source
        trace = Trace({edit.path: edit.added for edit in edits if source.is_code(edit.path)}, ())
        with project.workspaces.open(changes) as workspace:
            ran = lines_run(project.runner.run(workspace, nodes, trace=trace)) or set()
        total = missed = 0
        for edit in edits:
            statements = [each for each in source.changed_statements(edit) if each.is_traceable]
            total += len(statements)
            missed += len(never_ran(edit, statements, ran))
        return 1 - missed / total if total else 1


def _best(written: Sequence[_CandidateTest], rows: Sequence[Candidate]) -> int | None:
    """Return the index of the test that passes with the most fixes, or None if there is no test.
    Ties go to the one that runs more of those fixes, then to one that checks a result, then to the
    earlier."""
    scores = {
        index: (sum(row.passes), row.coverage, candidate.ending[1].oracle == "assertion")
        for index, (candidate, row) in enumerate(zip(written, rows, strict=True))
        if isinstance(candidate.ending, tuple)
    }
    return max(scores, key=lambda index: scores[index], default=None)
