"""The main loop of `prompt compile`: revise the prompt, test it, and keep the best version.

It starts from the seed, which is the user's prompt. In each round, a model revises the prompt
several times, and each revision is run on the failing tests alone (an inner round). The best
revision is then run on all the visible tests, and is kept only if fewer of them fail.

A version is a system prompt together with its tools' descriptions. Visible tests are those that the
model may see. The spec is the file that says what the agent must do. The harness holds the
command's output folder (the run's folder), its budget and its models.
"""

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

# These files hold a round's best version until it has been run on all the tests. They are left
# behind only if the run is cut short.
DRAFT_PROMPT, DRAFT_TOOLS = "draft-prompt.md", "draft-tools.json"
# Give up after this many inner rounds, or outer rounds, in a row that bring no improvement.
INNER_PATIENCE, OUTER_PATIENCE = 3, 2


@dataclass(frozen=True)
class SearchLimits:
    """The most rounds, inner rounds in each round, and characters of prompt."""

    rounds: int
    inner_rounds: int
    max_size: int


@dataclass(frozen=True)
class CompileGoal:
    """What the prompt must do, and how freely the model may change it."""

    spec: Spec
    spec_text: str
    """The spec in the form that the model is shown."""
    allow_dropping: bool = False
    changed_topics: Sequence[str] = ()
    """For `evolve`: the old text of each changed clause. Sentences about these may change too."""


@dataclass(frozen=True)
class TestedVersion:
    """A version of the prompt, with its results on some tests."""

    version: PromptVersion
    sampled_tests: Sequence[SampledTest]

    @property
    def failing(self) -> list[str]:
        """The ids of the tests that did not pass."""
        return [sampled.test.id for sampled in self.sampled_tests if not sampled.passed]


class PromptSearch:
    """One compilation. It holds only the visible tests, so it cannot reveal a hidden one."""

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
        self._once_broken: set[str] = set()
        """Tests that a revision once broke. Inner rounds watch these too."""
        self._record = harness.record.compilation = Compilation(
            seed_size=seed.size, size=seed.size, max_size=limits.max_size
        )

    def run(self) -> TestedVersion:
        """Run rounds until every test passes or progress stops, and return the best version.

        The best version so far is always in the run's folder, in case the run is cut short.
        """
        self._save_best(TestedVersion(self._seed, []))
        best = self._test_fully(self._seed, "test the starting prompt")
        if not self._goal.allow_dropping:
            # Only the seed's failures count, or breaking a test would unlock its sentences.
            topics = [
                *failure_topics(self._goal.spec, best.sampled_tests),
                *self._goal.changed_topics,
            ]
            self._editable = EditableSentences(self._seed, topics)
        self._record_round(0, [], best, best, kept=True)
        self._save_best(best)
        tries_without_gain = 0
        for number in range(1, self._limits.rounds + 1):
            if not self._left_to_fix(best) or tries_without_gain == OUTER_PATIENCE:
                break
            revisions = self._revise_on_failing_tests(number, best)
            candidate = best
            if revisions:
                candidate = self._test_fully(revisions[-1].version, f"round {number}: all tests")
            is_better = len(candidate.failing) < len(best.failing)
            self._record_round(number, revisions, best, candidate, kept=is_better)
            tries_without_gain = 0 if is_better else tries_without_gain + 1
            if is_better:
                best = candidate
                self._save_best(best)
            self._harness.run.remove(DRAFT_PROMPT)
            self._harness.run.remove(DRAFT_TOOLS)
        self._record.compiled = not best.failing
        self._record.conflicts = self._results.conflicts(best.sampled_tests) if best.failing else []
        return best

    def _test_fully(self, version: PromptVersion, stage: str) -> TestedVersion:
        """Run every visible test. If all pass, run them again and return the second results."""
        tested = self._test(version, self._suite.tests, stage)
        if tested.failing:
            return tested
        # Among many versions, one may pass by luck. So a version that passes is run once more.
        return self._test(version, self._suite.tests, "run the tests again, to rule out luck")

    def _test(
        self, version: PromptVersion, tests: Iterable[PromptTest], stage: str
    ) -> TestedVersion:
        """Run some tests on a version, and remember the results. `stage` is shown as progress."""
        self._harness.emit("stage", name=stage)
        sampled_tests = self._runner.run(self._suite, tests, version)
        self._results.add(version, sampled_tests)
        return TestedVersion(version, sampled_tests)

    def _revise_on_failing_tests(self, number: int, start: TestedVersion) -> list[Revision]:
        """Run the inner rounds of round `number`, on the tests that fail or that once broke.

        Returns the revisions up to the one that did best, or [] if none did better than `start`.
        """
        watched = self._once_broken.union(start.failing)
        tests = [test for test in self._suite.tests if test.id in watched]
        current = start
        revisions: list[Revision] = []
        tries_without_gain = 0
        fewest_failures, best_length = len(start.failing), 0
        while self._left_to_fix(current) and len(revisions) < self._limits.inner_rounds:
            revision = self._revise(current, start) if tries_without_gain < INNER_PATIENCE else None
            if revision is None:
                break
            if isinstance(revision, ConflictClaim):
                self._results.claims.append(revision)
                continue
            revisions.append(revision)
            stage = f"round {number}.{len(revisions)}: rerun {len(tests)} test(s) that failed"
            before, current = current, self._test(revision.version, tests, stage)
            self._history.append(f"{revision.summary} {_describe_effect(before, current)}")
            if len(current.failing) < fewest_failures:
                fewest_failures, best_length, tries_without_gain = (
                    len(current.failing),
                    len(revisions),
                    0,
                )
                self._harness.write(DRAFT_PROMPT, current.version.prompt)
                self._harness.write(DRAFT_TOOLS, current.version.tools_json())
            else:
                tries_without_gain += 1
        return revisions[:best_length]

    def _left_to_fix(self, tested: TestedVersion) -> set[str]:
        """Return the failing tests, except those that the model has reported as a conflict."""
        return set(tested.failing) - self._results.claimed

    def _revise(
        self, current: TestedVersion, start: TestedVersion
    ) -> Revision | ConflictClaim | None:
        """Ask the model for the next revision. Returns None if it ran out of steps."""
        sampled_tests = {
            sampled.test.id: sampled for sampled in (*start.sampled_tests, *current.sampled_tests)
        }
        set_aside = self._results.claimed
        latest = {name: t for name, t in sampled_tests.items() if t.passed or name not in set_aside}
        try:
            phase = self._compiler.phase(current.version, latest, self._history, self._editable)
            return self._harness.ask_author(phase)
        finally:
            self._record.rejected_revisions = self._compiler.rejected
            self._record.rejected_for_dropping = self._compiler.rejected_for_dropping

    def _record_round(
        self,
        number: int,
        revisions: list[Revision],
        before: TestedVersion,
        after: TestedVersion,
        kept: bool,
    ) -> None:
        """Add a round to the run's record, and to the history that the model is shown."""
        fixed, broke = _fixed_and_broken(before, after)
        self._once_broken.update(broke)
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
            outcome = "Kept." if kept else "No better, so its revisions were undone."
            self._history.append(
                f"Round {number}, on all tests: {_describe_effect(before, after)} {outcome}"
            )
        self._harness.emit("round", number=number, passed=passed, total=len(after.sampled_tests))

    def _save_best(self, best: TestedVersion) -> None:
        """Write a version, its diff from the seed and its results into the run's folder."""
        self._record.size = best.version.size
        self._record.dropped_sentences = dropped_sentences(self._seed, best.version)
        self._harness.record_results(best.sampled_tests)
        self._harness.write(PROMPT, best.version.prompt)
        self._harness.write(TOOLS, best.version.tools_json())
        self._harness.write(DIFF, best.version.diff_from(self._seed))


def _fixed_and_broken(before: TestedVersion, after: TestedVersion) -> tuple[list[str], list[str]]:
    """Return the ids of the tests that stopped failing, and of those that started to."""
    was, now = before.failing, after.failing
    return [test for test in was if test not in now], [test for test in now if test not in was]


def _describe_effect(before: TestedVersion, after: TestedVersion) -> str:
    """Say, for the model, which tests a change fixed and which it broke."""
    fixed, broke = (", ".join(tests[:12]) or "none" for tests in _fixed_and_broken(before, after))
    return f"Fixed: {fixed}. Broke: {broke}."
