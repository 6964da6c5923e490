"""The rounds: revise on the failing tests alone, then judge on all, and keep the best."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from failfirst.prompt.compiling.compiler import Compiler, ConflictClaim, Revision
from failfirst.prompt.compiling.conflicts import ResultHistory
from failfirst.prompt.compiling.dropping import dropped_sentences
from failfirst.prompt.compiling.editable import EditableSentences, failure_topics
from failfirst.prompt.harness import Harness
from failfirst.prompt.rules.clauses import all_clauses
from failfirst.prompt.running.runner import PromptTestRunner
from failfirst.prompt.running.samples import SampledTest
from failfirst.prompt.running.versions import DIFF, PROMPT, TOOLS, PromptVersion
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.runs.prompt_record import Compilation, CompileRound

# A round's best, until all the tests have judged it. A run that is cut short leaves them.
DRAFT_PROMPT, DRAFT_TOOLS = "draft-prompt.md", "draft-tools.json"
# So many tries in a row with no gain end the inner rounds, or the outer ones.
INNER_PATIENCE, OUTER_PATIENCE = 3, 2


@dataclass(frozen=True)
class SearchLimits:
    rounds: int
    inner_rounds: int
    max_size: int


@dataclass(frozen=True)
class CompileGoal:
    """What the prompt must do, and how freely the author may change it."""

    spec: Spec
    spec_text: str
    """The spec as the author reads it."""
    allow_dropping: bool = False
    changed_topics: Sequence[str] = ()
    """The old words of each clause that has changed. Their sentences may be changed too."""


@dataclass(frozen=True)
class TestedVersion:
    version: PromptVersion
    sampled_tests: Sequence[SampledTest]

    @property
    def failing(self) -> list[str]:
        return [sampled.test.id for sampled in self.sampled_tests if not sampled.passed]


class PromptSearch:
    """It is given the visible tests only, so nothing that it tells the compiler can leak."""

    def __init__(
        self,
        harness: Harness,
        runner: PromptTestRunner,
        goal: CompileGoal,
        visible: Suite,
        seed: PromptVersion,
        limits: SearchLimits,
    ) -> None:
        self._harness, self._runner, self._suite = harness, runner, visible
        self._seed, self._limits = seed, limits
        self._compiler = Compiler(goal.spec_text, visible, seed, limits.max_size, harness.emit)
        self._goal = goal
        self._editable: EditableSentences | None = None
        clauses = {clause.id: clause.text for clause in all_clauses(goal.spec)}
        self._results = ResultHistory(visible.tests, clauses)
        self._history: list[str] = []
        self._fragile: set[str] = set()
        """Tests that a revision once broke. Inner rounds watch these too."""
        self._record = harness.record.compilation = Compilation(
            seed_size=seed.size, size=seed.size, max_size=limits.max_size
        )

    def run(self) -> TestedVersion:
        """The best version is in the run's folder at every moment, however this ends."""
        self._keep(TestedVersion(self._seed, []))
        best = self._judge(self._seed, "test the seed")
        if not self._goal.allow_dropping:
            # Only the seed's failures count, or breaking a test would unlock its sentences.
            topics = [
                *failure_topics(self._goal.spec, best.sampled_tests),
                *self._goal.changed_topics,
            ]
            self._editable = EditableSentences(self._seed, topics)
        self._log(0, [], best, best, kept=True)
        self._keep(best)
        idle = 0
        for number in range(1, self._limits.rounds + 1):
            if not self._to_mend(best) or idle == OUTER_PATIENCE:
                break
            revisions = self._focus(number, best)
            judged = best
            if revisions:
                judged = self._judge(revisions[-1].version, f"round {number}: all tests")
            is_better = len(judged.failing) < len(best.failing)
            self._log(number, revisions, best, judged, kept=is_better)
            idle = 0 if is_better else idle + 1
            if is_better:
                best = judged
                self._keep(best)
            self._harness.run.remove(DRAFT_PROMPT)
            self._harness.run.remove(DRAFT_TOOLS)
        self._record.compiled = not best.failing
        self._record.conflicts = self._results.conflicts(best.sampled_tests) if best.failing else []
        return best

    def _judge(self, version: PromptVersion, stage: str) -> TestedVersion:
        tested = self._test(version, self._suite.tests, stage)
        if tested.failing:
            return tested
        # Of many versions tried, one may pass by luck. Luck seldom holds twice.
        return self._test(version, self._suite.tests, "confirm on fresh samples")

    def _test(
        self, version: PromptVersion, tests: Iterable[PromptTest], stage: str
    ) -> TestedVersion:
        self._harness.emit("stage", name=stage)
        sampled_tests = self._runner.run(self._suite, tests, version)
        self._results.add(version, sampled_tests)
        return TestedVersion(version, sampled_tests)

    def _focus(self, number: int, start: TestedVersion) -> list[Revision]:
        """The revisions that lead to the version that did best on the tests in focus."""
        watched = self._fragile.union(start.failing)
        tests = [test for test in self._suite.tests if test.id in watched]
        current, made, idle = start, list[Revision](), 0
        fewest, chosen = len(start.failing), 0
        while self._to_mend(current) and len(made) < self._limits.inner_rounds:
            revision = self._revise(current, start) if idle < INNER_PATIENCE else None
            if revision is None:
                break
            if isinstance(revision, ConflictClaim):
                self._results.claims.append(revision)
                continue
            made.append(revision)
            stage = f"round {number}.{len(made)}: the {len(tests)} in focus"
            before, current = current, self._test(revision.version, tests, stage)
            self._history.append(f"{revision.summary} {_effect(before, current)}")
            if len(current.failing) < fewest:
                fewest, chosen, idle = len(current.failing), len(made), 0
                self._harness.write(DRAFT_PROMPT, current.version.prompt)
                self._harness.write(DRAFT_TOOLS, current.version.tools_json())
            else:
                idle += 1
        return made[:chosen]

    def _to_mend(self, tested: TestedVersion) -> set[str]:
        """A conflict that the compiler reports sets those tests aside, and the work goes on."""
        return set(tested.failing) - self._results.claimed

    def _revise(
        self, current: TestedVersion, start: TestedVersion
    ) -> Revision | ConflictClaim | None:
        sampled_tests = {
            sampled.test.id: sampled for sampled in (*start.sampled_tests, *current.sampled_tests)
        }
        aside = self._results.claimed
        latest = {name: t for name, t in sampled_tests.items() if t.passed or name not in aside}
        try:
            phase = self._compiler.phase(current.version, latest, self._history, self._editable)
            return self._harness.ask_author(phase)
        finally:
            self._record.rejected_revisions = self._compiler.rejected
            self._record.rejected_for_dropping = self._compiler.rejected_for_dropping

    def _log(
        self,
        number: int,
        revisions: list[Revision],
        before: TestedVersion,
        after: TestedVersion,
        kept: bool,
    ) -> None:
        fixed, broke = _moves(before, after)
        self._fragile.update(broke)
        passed = len(after.sampled_tests) - len(after.failing)
        self._record.rounds.append(
            CompileRound(
                number=number,
                revisions=len(revisions),
                passed=passed,
                kept=kept,
                changes=[revision.summary for revision in revisions],
                fixed=fixed,
                broke=broke,
            )
        )
        if number:
            fate = "Kept." if kept else "No better, so its revisions were undone."
            self._history.append(f"Round {number}, on all tests: {_effect(before, after)} {fate}")
        self._harness.emit("round", number=number, passed=passed, total=len(after.sampled_tests))

    def _keep(self, best: TestedVersion) -> None:
        self._record.size = best.version.size
        self._record.dropped_sentences = dropped_sentences(self._seed, best.version)
        self._harness.report(best.sampled_tests)
        self._harness.write(PROMPT, best.version.prompt)
        self._harness.write(TOOLS, best.version.tools_json())
        self._harness.write(DIFF, best.version.diff_from(self._seed))


def _moves(before: TestedVersion, after: TestedVersion) -> tuple[list[str], list[str]]:
    was, now = before.failing, after.failing
    return [test for test in was if test not in now], [test for test in now if test not in was]


def _effect(before: TestedVersion, after: TestedVersion) -> str:
    fixed, broke = (", ".join(tests[:12]) or "none" for tests in _moves(before, after))
    return f"Fixed: {fixed}. Broke: {broke}."
