"""The gate: the rules that a new test must meet before it may judge a fix.

A test writer submits a bundle (see `bundle.py`). The gate runs its tests on the base, which is the
code before any fix. They must fail three times in the same way, for the reported reason, and harm
no other test. The bundle is then sealed: hashed, so that any later change shows. A guard is a new
test that passes on the base, and must go on passing.

A bundle's contract names its tests ("nodes") and quotes the bug report. A test's oracle is what it
checks: a result (`assertion`), or only that a crash is gone (`crash_only`).
"""

from collections.abc import Collection, Mapping, Sequence

from failfirst.judge.bundle import Bundle, Rejection
from failfirst.judge.neighbours import Neighbours
from failfirst.judge.outcomes import Failure, Outcome, Results, Status, file_of, function_name
from failfirst.judge.quotes import ReportText
from failfirst.judge.seal import seal
from failfirst.protocols import ProjectUnderTest
from failfirst.runs.check_record import Oracle
from failfirst.runs.record import Contract, SealedTest, ShownFailure
from failfirst.workspace.files import Changes
from failfirst.workspace.store import PatchError

RUNS = 3
_NEVER_THE_CODES_FAULT = ("environment", "timeout", "unconditional")
# For each status that is no failure: the rejection's code, and words to follow the test's id.
_DID_NOT_FAIL = {
    Status.PASSED: ("passes", "passes on the unfixed code, so it does not show the bug"),
    Status.SKIPPED: ("not_run", "was skipped"),
    Status.XFAILED: ("not_run", "is marked as an expected failure; remove the mark"),
    Status.XPASSED: ("not_run", "is marked as an expected failure; remove the mark"),
    Status.NOT_RUN: ("not_run", "never began its body"),
}


class Gate:
    """Runs and seals the bundles that are submitted for one report."""

    def __init__(self, project: ProjectUnderTest, report: str) -> None:
        self._project = project
        self._rules = project.language.gate
        self._report = ReportText(report)
        self._neighbours = Neighbours(project.base.paths, self._run)

    def bundle(self, changes: Changes, contract: Contract) -> Bundle:
        """Make a bundle from changed test files and their contract."""
        command = self._project.runner.command([*contract.guard_nodes, *contract.test_nodes])
        return Bundle(self._project.base.diff(changes), command, contract)

    def admit(self, bundle: Bundle, *, promises: Sequence[str] = ()) -> SealedTest:
        """Seal the bundle, or raise Rejection. `promises` are the report's passages that state
        an expected result: with one, a test must do more than show that a crash is gone."""
        contract = bundle.contract
        self._report.check_evidence(contract.issue_evidence)
        if not contract.test_nodes:
            raise Rejection("unknown_test", "Name at least one failing test in test_nodes.")
        return self._run_and_seal(bundle, promises)

    def admit_guards(self, bundle: Bundle) -> SealedTest:
        """Seal a bundle whose tests all pass on the base, or raise Rejection. They claim only that
        something must keep working, so they need no quotation."""
        return self._run_and_seal(bundle, ())

    def admit_update(
        self, before: Changes, after: Changes, functions: Sequence[str], quote: str
    ) -> SealedTest:
        """Seal an update of some old test functions, or raise Rejection.

        `before` and `after` are the base's tests without and with the update. Each function must
        now fail on the base, where it did not, and the other tests must end as they did.
        """
        self._report.check_evidence([quote])
        files = list(dict.fromkeys(map(file_of, functions)))
        old, new = self._run(before, files, seed=0), self._run(after, files, seed=0)
        failed: dict[str, Failure] = {}
        for function in functions:
            failed |= self._newly_failing(function, old, new)
        if self._oracle(after, failed, ()) == "crash_only":
            raise Rejection("weak_oracle", "The update checks no result. Assert the new one.")
        # A subclass may inherit an updated test, and then fails with it.
        updated = set(map(function_name, functions))
        for test, outcome in old.outcomes.items():
            now = new.outcomes.get(test)
            is_same = now is not None and now.status is outcome.status
            if not is_same and function_name(test) not in updated:
                raise Rejection("harms_tests", f"{test} no longer ends as it did.")
        for seed in range(1, RUNS):
            self._check_repeats(self._run(after, functions, seed=seed), failed, set())
        contract = Contract(
            entrypoint="the project's code",
            trigger="the old test's input",
            expected_output="what the updated test asserts",
            issue_evidence=[quote],
            test_nodes=list(failed),
        )
        return self._sealed(self.bundle(after, contract), "assertion", failed, set(), old.outcomes)

    def _newly_failing(self, function: str, old: Results, new: Results) -> dict[str, Failure]:
        """Return how the function's cases fail that did not before, or raise Rejection."""
        failed = {}
        for outcome in self._new_tests(new, function, ()):
            earlier = old.outcomes.get(outcome.id)
            is_as_before = earlier is not None and earlier.status is outcome.status
            if outcome.status is not Status.PASSED and not is_as_before:
                failed[outcome.id] = self._failure_in_body(outcome, new)
        if not failed:
            raise Rejection(
                "passes",
                f"{function} still passes on the unfixed code. If it asserted the bug, it must now "
                "expect what the report asks for, and so fail.",
            )
        return failed

    def failures_with(self, patch: Changes, bundle: Bundle) -> dict[str, Failure]:
        """Return how an admitted bundle's tests fail with a patch's source.

        Raises Rejection unless one does, in the same way each time, because of what the code does.
        """
        nodes = [*bundle.contract.guard_nodes, *bundle.contract.test_nodes]
        changes = {**patch, **self._changes(bundle)}
        results = self._run(changes, nodes, seed=0)
        outcomes = [outcome for node in nodes for outcome in self._new_tests(results, node, ())]
        passing = {outcome.id for outcome in outcomes if outcome.status is Status.PASSED}
        failed = {o.id: self._failure_in_body(o, results) for o in outcomes if o.id not in passing}
        if not failed:
            raise Rejection("passes", f"{nodes[0]} passes with the patch, so it shows no fault.")
        for test, failure in failed.items():
            try:
                self._is_crash_only(changes, test, failure)
            except Rejection as rejection:
                # The other rules tie a failure to the report, which cannot foresee a patch's fault.
                if rejection.code in _NEVER_THE_CODES_FAULT:
                    raise
        for seed in range(1, RUNS):
            self._check_repeats(self._run(changes, nodes, seed=seed), failed, passing)
        return failed

    def _run_and_seal(self, bundle: Bundle, promises: Sequence[str]) -> SealedTest:
        """Run a bundle's tests on the base, and seal it. Raises Rejection."""
        contract = bundle.contract
        # Guards go first: a reporter's pair of tests may depend on their order.
        nodes = [*contract.guard_nodes, *contract.test_nodes]
        changes = self._changes(bundle)
        files = self._rules.check_scope(changes, nodes)
        if bundle.command != self._project.runner.command(nodes):
            raise Rejection("bad_command", "The bundle's command does not run its named tests.")
        old = self._neighbours.before(files)

        # Whole files first, as the project's own suite will run them.
        whole = self._run(changes, files, seed=0)
        failed, guards = self._failures_and_guards(contract, whole, old)
        oracle = self._oracle(changes, failed, promises)
        self._neighbours.check(changes, files, whole)
        if unnamed := sorted(whole.outcomes.keys() - old.keys() - failed.keys() - guards):
            raise Rejection(
                "unnamed_test",
                f"The patch also adds {', '.join(unnamed[:5])}. Name each new test in test_nodes "
                "(it fails now) or guard_nodes (it passes now), or remove it.",
            )
        # A run among older tests is not one of the three, and each run has its own hash seed.
        for seed in range(1, RUNS + bool(old)):
            self._check_repeats(self._run(changes, nodes, seed=seed), failed, guards)
        return self._sealed(bundle, oracle, failed, guards, old)

    def _sealed(
        self,
        bundle: Bundle,
        oracle: Oracle,
        failed: Mapping[str, Failure],
        guards: set[str],
        old: Mapping[str, Outcome],
    ) -> SealedTest:
        """Return the record of a bundle that has met every rule. `old` has the outcomes that the
        other tests of its files had before."""
        tree = self._project.base.tree
        return SealedTest(
            seal=seal(bundle, tree, oracle),
            base_tree=tree,
            command=bundle.command,
            contract=bundle.contract,
            oracle=oracle,
            files=sorted(self._changes(bundle)),
            failures=[self._shown(test, failure) for test, failure in failed.items()],
            guards=sorted(guards),
            unharmed=sum(outcome.status is Status.PASSED for outcome in old.values()),
        )

    def _changes(self, bundle: Bundle) -> Changes:
        """Return the files that a bundle's patch changes. Raises Rejection if it does not apply."""
        try:
            return self._project.base.changes(bundle.patch) if bundle.patch else {}
        except PatchError as error:
            raise Rejection("bad_patch", f"The patch does not apply: {error}") from error

    def _failures_and_guards(
        self, contract: Contract, results: Results, old: Collection[str]
    ) -> tuple[dict[str, Failure], set[str]]:
        """Return how each reproducing test failed, and the ids of the guards. Raises Rejection if a
        guard fails or a reproducing test does not."""
        failed: dict[str, Failure] = {}
        guards: set[str] = set()
        for node in contract.guard_nodes:
            for outcome in self._new_tests(results, node, old):
                if outcome.status is not Status.PASSED:
                    why = outcome.failure.headline if outcome.failure else outcome.status
                    raise Rejection(
                        "guard_fails",
                        f"The guard {outcome.id} must pass on the unfixed code: {why}",
                    )
                guards.add(outcome.id)
        for node in contract.test_nodes:
            outcomes = self._new_tests(results, node, old)
            # Of a parametrised test or a class, the cases that already pass are guards.
            others = [outcome for outcome in outcomes if outcome.status is not Status.PASSED]
            guards |= {outcome.id for outcome in outcomes if outcome not in others}
            for outcome in others or outcomes:
                failed[outcome.id] = self._failure_in_body(outcome, results)
        return failed, guards

    def _oracle(
        self, changes: Changes, failed: dict[str, Failure], promises: Sequence[str]
    ) -> Oracle:
        """Say whether the tests check a result, or only that a crash is gone. Raises Rejection for
        the latter if the report `promises` a result."""
        crashes = [test for test in failed if self._is_crash_only(changes, test, failed[test])]
        if not failed or len(crashes) < len(failed):
            return "assertion"
        if promises:
            raise Rejection(
                "weak_oracle",
                f"{crashes[0]} shows only that a crash is gone, but the report promises more: "
                f"{promises[0][:300]!r}. Assert that.",
            )
        return "crash_only"

    def _is_crash_only(self, changes: Changes, test: str, failure: Failure) -> bool:
        """Return True if the test would pass as soon as its crash was gone. Raises Rejection if its
        failure does not show the reported bug."""
        file = changes[file_of(test)]
        assert file is not None  # the scope check refuses a deletion
        return self._rules.is_crash_only(self._report, test, file, failure)

    def _failure_in_body(self, outcome: Outcome, results: Results) -> Failure:
        """Return how a test failed, or raise Rejection if it did not fail in its own body."""
        if outcome.status in _DID_NOT_FAIL:
            code, words = _DID_NOT_FAIL[outcome.status]
            raise Rejection(code, f"{outcome.id} {words}.")
        failure = outcome.failure
        if outcome.status is Status.DIED and failure is None:
            code = "timeout" if results.process.stopped else "died"
            raise Rejection(
                code, f"{outcome.id} never finished, which is no reproduction. {results.trouble()}"
            )
        if failure is None and outcome.phase == "call":  # a strict xfail that passed
            raise Rejection("not_run", f"{outcome.id} {_DID_NOT_FAIL[Status.XPASSED][1]}.")
        if failure is None or outcome.phase != "call":
            place = "set-up" if outcome.phase == "setup" else "clean-up"
            detail = f": {self._rules.explain(failure)}" if failure else ""
            raise Rejection(
                "setup_error",
                f"{outcome.id} fails in its {place}{detail}. Only a failure in the test's body "
                "counts.",
            )
        return failure

    def _check_repeats(
        self, results: Results, failed: dict[str, Failure], guards: set[str]
    ) -> None:
        """Raise Rejection unless each test ended in this run as it did in the first."""
        for test in [*failed, *guards]:
            now = results.outcomes.get(test)
            if now is None:
                raise Rejection("flaky", f"{test} did not run by itself. {results.trouble()}")
            if test in guards:
                same = now.status is Status.PASSED
            else:
                same = now.status in (Status.FAILED, Status.DIED) and now.phase == "call"
                same = same and self._signature(now.failure) == self._signature(failed[test])
            if not same:
                detail = f" with {now.failure.headline}" if now.failure else ""
                raise Rejection(
                    "flaky",
                    f"{test} does not behave the same way each time: in another run it "
                    f"{now.status}{detail}. Make it independent of chance, hash order and other "
                    "tests.",
                )

    def _signature(self, failure: Failure | None) -> object:
        """Return a value that is equal for failures that happen in the same way."""
        return failure and self._rules.signature(failure)

    def _shown(self, test: str, failure: Failure) -> ShownFailure:
        """Return a failure as it is stored and shown."""
        place = self._rules.origin(test, failure)
        return ShownFailure(
            test=test, type=failure.type, message=failure.message, file=place.file, line=place.line
        )

    def _new_tests(self, results: Results, node: str, old: Collection[str]) -> list[Outcome]:
        """Return the outcomes of the new tests that `node` names, or raise Rejection."""
        found = results.named(node)
        if not found:
            ran = [test for test in results.outcomes if test not in old]
            why = f"The new tests that ran: {', '.join(ran[:10])}." if ran else results.trouble()
            if results.process.stopped:
                raise Rejection("timeout", f"{node} did not run. {results.trouble()}")
            if not ran and any(map(self._rules.is_import_error, results.errors)):
                raise Rejection(
                    "missing_dependency",
                    f"{node} did not run. {why}\nDo without that import. If it is a name that the "
                    "report asks for, import it in the test's body.",
                )
            raise Rejection("not_run", f"{node} did not run. {why}")
        if new := [outcome for outcome in found if outcome.id not in old]:
            return new
        raise Rejection("unknown_test", f"{node} was there before the patch. Name only new tests.")

    def _run(self, changes: Changes, targets: Sequence[str], seed: int) -> Results:
        """Run some tests or files in a fresh workspace that holds the base plus `changes`."""
        with self._project.workspaces.open(changes) as workspace:
            return self._project.runner.run(workspace, targets, seed=seed)
