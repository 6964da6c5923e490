"""The rounds of a repair: the repairer hands in a patch, the judge runs tests that the repairer
cannot change, and the repairer is told what failed.

Each round's patch is a file in the run's folder, and methods take that file's `name`. All other
state is there too, so that a stopped run can be resumed.

The repairer is the model or agent that writes the fix. The judge runs the tests with and without a
patch, and gives a verdict such as `proven`. The tester is the model that wrote the hidden test. It
also decides when the repairer disputes that test, or when a fix breaks an old test that may assert
the bug. The base is the project before any fix.
"""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import replace

from failfirst.agents.budget import BudgetSpent
from failfirst.agents.phase_driver import ModelOrClient
from failfirst.agents.role import Role
from failfirst.judge.evidence import FixAuthor, GivenTestSet
from failfirst.judge.judge import Judge, JudgedPatch
from failfirst.judge.verdict import Decision
from failfirst.languages.project import Project
from failfirst.repair.agent import AgentRepairer, AgentRole
from failfirst.repair.agent_sandbox import open_agent_sandbox
from failfirst.repair.dispute import settle_dispute
from failfirst.repair.feedback import feedback
from failfirst.repair.hidden_tests import hidden_tests
from failfirst.repair.old_tests import review_old_tests
from failfirst.repair.outdated import maybe_outdated, record_rulings, with_changed_tests_shown
from failfirst.repair.repairer import Disputed, KeptOriginal, Repairer, RoundResult
from failfirst.repair.run_files import round_patch
from failfirst.repro.reading.report import Report
from failfirst.runs.folder import DISPUTED_PATCH, FIX_DRAFT, FIX_PATCH, TEST_PATCH, RunFolder
from failfirst.runs.record import Dispute, FixRecord, Repair, Round
from failfirst.workspace.files import Changes

# The verdicts, ranked for choosing the best of the rounds' patches.
_WORST_FIRST = (
    "tampered",
    "unproven",
    "not_fixed",
    "flaky",
    "regression",
    "behaviour_changed",
    "proven",
)
_NO_SANDBOX = (
    "The agent runs without bubblewrap. It works in a copy, but nothing keeps it from the sealed "
    "test, the history or the checkout."
)


class RepairLoop:
    """Runs one repair, and keeps the best patch so far as `fix.patch`."""

    def __init__(
        self,
        run: RunFolder[FixRecord],
        state: Repair,
        project: Project,
        judge: Judge,
        report: Report,
        tests: GivenTestSet | None,
        roles: tuple[ModelOrClient | AgentRole, Role | None],
    ) -> None:
        """`roles` are the repairer and, if there is one, the tester who rules on tests."""
        self._run, self._state, self._judge, self._report = run, state, judge, report
        self._project, self._tests = project, tests
        self._role, self._tester = roles
        self._judged_patches: dict[bytes, JudgedPatch] = {}

    def run(self) -> Decision:
        """Repair until a patch passes or the rounds or the budget run out. Returns the decision on
        the best patch."""
        stopped = ""
        try:
            self._repair()
        except BudgetSpent as spent:
            stopped = str(spent)
            self._run.emit("note", text=stopped)
        decision = self._final_decision()
        if stopped and decision.verdict != "proven":
            decision = replace(decision, reason=f"{stopped} {decision.reason}")
        return decision

    def _repair(self) -> None:
        """Run the rounds, starting after those that the run already has. Raises BudgetSpent."""
        state = self._state
        latest = state.rounds[-1].patch if state.rounds else None
        if FIX_DRAFT in self._run.record.files:  # a resumed run's unfinished edits
            latest = FIX_DRAFT
        with self._open_repairer(self._changes(latest)) as repairer:
            if not state.rounds:
                self._record_round(repairer.first(), repairer)
            while True:
                dispute_outcome = self._settle_dispute()
                self._judge_rounds()
                while self._rule_on_broken_tests():
                    self._judge_rounds()
                is_last = len(state.rounds) > self._project.settings.rounds
                is_over = is_last or state.kept_original or self._tests is None
                if is_over or any(self._is_finished(each.patch) for each in state.rounds):
                    return
                what_failed = feedback(self._project, self._judged(state.rounds[-1].patch), state)
                may_dispute = bool(self._tester and self._run.record.test and not state.dispute)
                result = repairer.again(
                    len(state.rounds), dispute_outcome + what_failed, may_dispute=may_dispute
                )
                if result is None:
                    return
                self._record_round(result, repairer)

    @contextlib.contextmanager
    def _open_repairer(self, changes: Changes) -> Iterator[Repairer | AgentRepairer]:
        """Give the model's or the agent's repairer, working in a copy that has `changes`
        applied."""
        role, project, run = self._role, self._project, self._run
        if isinstance(role, AgentRole):
            with open_agent_sandbox(project, changes, role.hidden) as sandbox:
                if not sandbox.is_confined:
                    run.emit("note", text=_NO_SANDBOX)
                yield AgentRepairer(role, project, sandbox, run, self._save_draft)
        else:
            with project.workspaces.open(changes) as workspace:
                report, is_given = self._report.text, self._state.from_patch is not None
                yield Repairer(
                    role, project, workspace, report, run.emit, self._save_draft, is_given=is_given
                )

    def _record_round(self, result: RoundResult, repairer: Repairer | AgentRepairer) -> None:
        """Store how a round ended: with a patch, with a dispute, or by keeping the first patch."""
        run, state = self._run, self._state
        if isinstance(result, KeptOriginal):
            state.kept_original = result.reason
        elif isinstance(result, Disputed):
            assert run.record.test is not None
            run.write(DISPUTED_PATCH, self._read(TEST_PATCH))
            state.dispute = Dispute(
                quote=result.quote, argument=result.argument, test=run.record.test
            )
        else:
            name = round_patch(len(state.rounds))
            run.write(name, self._project.base.diff(repairer.patch()))
            state.rounds.append(Round(number=len(state.rounds), patch=name, summary=result.summary))
            run.remove(FIX_DRAFT)
        run.save()

    def _settle_dispute(self) -> str:
        """Settle the open dispute, if there is one. Returns what the repairer is told of it."""
        dispute = self._state.dispute
        if dispute is None or dispute.outcome is not None or self._tester is None:
            return ""
        settle_dispute(self._run, self._state, self._project, self._report, self._tester)
        # The reviewer's own words could give the test away, so only the outcome is passed on.
        if dispute.outcome == "upheld":  # the test was upheld, and so not the dispute
            return "Your dispute was rejected: the hidden tests stay as they are.\n"
        self._reload_tests()
        return "Your dispute was accepted, and the hidden tests were replaced by new ones.\n"

    def _rule_on_broken_tests(self) -> bool:
        """Ask the tester about old tests that the latest patch breaks. True if one was updated."""
        state, project = self._state, self._project
        if self._tester is None or self._tests is None:
            return False
        if any(self._is_finished(each.patch) for each in state.rounds):
            return False
        latest = state.rounds[0 if state.kept_original else -1]
        tests = maybe_outdated(project, state, self._judged(latest.patch))
        if not tests:
            return False
        reviewed = review_old_tests(
            self._tester, project, self._report.text, tests, self._tests.changes, self._run.emit
        )
        record_rulings(self._run, state, project, reviewed)
        if reviewed.update:
            self._reload_tests()
        return reviewed.update is not None

    def _reload_tests(self) -> None:
        """Read the hidden tests again after they were changed, and forget the verdicts that they
        gave."""
        self._tests = hidden_tests(self._run, self._state, self._project.base)
        self._judged_patches.clear()

    def _judge_rounds(self) -> None:
        """Give each round's patch its verdict, and keep the best."""
        if self._tests is not None:
            for each in self._state.rounds:
                each.verdict = self._judged(each.patch).decision.verdict
        self._choose(with_draft=False)

    def _choose(self, *, with_draft: bool) -> str | None:
        """Save the best patch as `fix.patch`, and return its name. Among equals the earliest wins,
        since it was shaped least by a test that may be wrong. `with_draft` lets the edits of an
        unfinished round compete."""
        state = self._state
        names = [each.patch for each in state.rounds]
        if with_draft and FIX_DRAFT in self._run.record.files:
            names.append(FIX_DRAFT)
        if state.kept_original or self._tests is None:
            best = names[0] if names else None
        else:
            not_empty = [name for name in names if self._read(name)]
            best = max(not_empty, key=self._score, default=None)
        state.chosen = next((each.number for each in state.rounds if each.patch == best), None)
        self._save_as_fix(self._read(best))
        return best

    def _is_finished(self, name: str) -> bool:
        """Return True if the tests have nothing more to ask of the patch in this file."""
        decision = self._judged(name).decision
        if decision.verdict == "unproven":
            # Tests that only show what the patch of --from broke pass on the base too, so they can
            # never prove a fix. They are counted as `guards`, and it is enough that they pass.
            judgement = decision.judgement
            return judgement.guards > 0 and not judgement.witnesses
        return decision.verdict in ("proven", "behaviour_changed")

    def _score(self, name: str) -> tuple[bool, int, int]:
        """Return a key that is greater for a better patch."""
        decision = self._judged(name).decision
        faults = len(decision.judgement.still_failing) + len(decision.judgement.existing.broken)
        return self._is_finished(name), _WORST_FIRST.index(decision.verdict), -faults

    def _final_decision(self) -> Decision:
        """Return the decision on the best patch, which may be an unfinished round's draft."""
        best = self._choose(with_draft=True)
        judged = self._judged(best)
        if self._tests is not None:
            decision = self._judge.with_strength(judged)
            return with_changed_tests_shown(decision, self._state, self._tests, self._changes(best))
        decision = judged.decision
        if decision.verdict == "tampered":
            return decision
        harm = f" {decision.reason}" if decision.verdict == "regression" else ""
        why = self._state.no_test or "The tester ran out of budget."
        return replace(
            decision,
            verdict="unproven",
            reason=f"No test vouches for the patch. {why}{harm}",
            evidence=None,
            oracle=None,
            # An old test that the patch happens to mend says nothing about this report.
            judgement=decision.judgement.model_copy(update={"witnesses": []}),
        )

    def _judged(self, name: str | None) -> JudgedPatch:
        """Judge the patch in this file of the run, once."""
        patch = self._read(name)
        if patch not in self._judged_patches:
            given = [self._tests] if self._tests else []
            fix = self._changes(name)
            judged = self._judge.judge(fix, given, self._author)
            decision = with_changed_tests_shown(judged.decision, self._state, self._tests, fix)
            self._judged_patches[patch] = replace(judged, decision=decision)
        return self._judged_patches[patch]

    @property
    def _author(self) -> FixAuthor:
        """Who wrote the fix, which decides whether the test counts as independent evidence."""
        if self._state.by_client:
            return FixAuthor.CLIENT
        return FixAuthor.UNKNOWN if self._state.from_patch else FixAuthor.REPAIRER

    def _save_draft(self, changes: Changes) -> None:
        """Store the edits of a round that is still going on, so that stopping the run loses
        nothing."""
        patch = self._project.base.diff(changes)
        self._run.write(FIX_DRAFT, patch)
        if self._state.chosen is None:
            self._save_as_fix(patch)

    def _save_as_fix(self, patch: bytes) -> None:
        """Store a patch as `fix.patch`, with its hash. An empty patch removes that file."""
        run = self._run
        if patch:
            run.write(FIX_PATCH, patch)
        else:
            run.remove(FIX_PATCH)
        run.record.fix_patch = str(run.path / FIX_PATCH) if patch else None
        self._state.sha256 = hashlib.sha256(patch).hexdigest() if patch else None
        run.save()

    def _read(self, name: str | None) -> bytes:
        """Return the content of one of the run's files, or nothing for None."""
        return (self._run.path / name).read_bytes() if name else b""

    def _changes(self, name: str | None) -> Changes:
        """Return what the patch in one of the run's files does to the base."""
        patch = self._read(name)
        return self._project.base.changes(patch) if patch else {}
