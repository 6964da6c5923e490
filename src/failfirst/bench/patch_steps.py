"""The steps for one bug in `bench patches`, which measures how well failfirst judges patches.

First get a sealed test, written without seeing any patch. Then decide on each patch twice: by that
test alone, and by the whole `check`. Whether a patch is really right is not known here.

A sealed test is one that was shown to fail on the buggy code, and stored with a hash. Each step is
a request that the dispatcher sends to a worker process. A fault is a failure of the machine, the
model's service or the input, as opposed to a wrong answer.
"""

from collections.abc import Mapping
from pathlib import Path

from failfirst.bench.dispatch import Dispatcher
from failfirst.bench.folder import FIRST_REPEAT, TaskFolder, read_files
from failfirst.bench.messages import CheckPatch, Fault, Files, Request, TryPatches, WriteTest
from failfirst.bench.plan import Plan
from failfirst.bench.submission import usage_of
from failfirst.bench.task import Task
from failfirst.runs.bench_record import PatchDecision, PatchResult, TaskResult
from failfirst.runs.folder import RECORD, TEST_PATCH
from failfirst.runs.record import CheckRecord, CodeRecord


class PatchSteps:
    """Carries out those steps for one task, skipping the runs that its folder already has."""

    def __init__(self, plan: Plan, task: Task, folder: TaskFolder, dispatcher: Dispatcher) -> None:
        self._plan, self._task = plan, task
        self._folder, self._dispatcher = folder, dispatcher
        self._runs: list[CodeRecord] = []
        """The runs that count towards the task's cost."""
        self.fault: Fault | None = None
        """The last fault that retries did not cure."""

    def carry_out(self) -> list[TaskResult]:
        """Do what is left of the task, and save its result. Raises CapReached."""
        texts = self._plan.patches[self._task.instance_id]
        test_run = self._test_run()
        files: Files = {}
        if test_run and test_run.test:
            files = {name: Path(test_run.out, name).read_bytes() for name in (RECORD, TEST_PATCH)}
        by_test = self._by_sealed_test(files, texts)
        can_check = not self._plan.sealed_only and self.fault is None
        patches = [
            PatchResult(
                id=patch_id,
                sealed=by_test.get(patch_id),
                judge=self._by_judge(f"patch-{number}", files, text) if can_check else None,
            )
            for number, (patch_id, text) in enumerate(texts.items(), 1)
        ]
        result = TaskResult(
            instance_id=self._task.instance_id,
            repeat=1,
            status="failed" if self.fault else "scored",
            reason=self.fault.text if self.fault else _why_no_test(test_run),
            usage=usage_of(self._runs) if self._runs else None,
            patches=patches,
        )
        self._folder.save([result])
        return [result]

    def _test_run(self) -> CodeRecord | None:
        """Return the `repro` run for this task, which is an earlier one if --tests was given."""
        earlier_runs = self._plan.test_runs
        if earlier_runs is None:
            request = WriteTest(task=self._task, settings=self._plan.for_tester)
            self.fault = self._make_run(FIRST_REPEAT, request)
        elif self._task.instance_id in earlier_runs and not self._folder.has(FIRST_REPEAT):
            earlier = Path(earlier_runs[self._task.instance_id].out)
            self._folder.keep(FIRST_REPEAT, read_files(earlier))
        if not self._folder.has(FIRST_REPEAT):
            return None
        self._runs.append(self._folder.run(FIRST_REPEAT))
        return self._runs[-1]

    def _by_sealed_test(self, test: Files, texts: Mapping[str, str]) -> dict[str, PatchDecision]:
        """Return what the sealed test alone says of each patch, by id. Empty if there is no
        test."""
        if not test:
            return {}
        request = TryPatches(
            task=self._task, settings=self._plan.chosen, test_run=test, patches=list(texts.values())
        )
        response = self._dispatcher.send(request, self._folder)
        if response.fault:
            self.fault = response.fault
            return {}
        return dict(zip(texts, response.decisions, strict=True))

    def _by_judge(self, name: str, test: Files, patch: str) -> PatchDecision:
        """Run `check` on the patch, with the sealed test if there is one."""
        request = CheckPatch(
            task=self._task,
            settings=self._plan.for_judge,
            test_run=test,
            patch=patch,
            # The challenger takes its report from the sealed run.
            challenge=self._plan.challenge and bool(test),
        )
        if fault := self._make_run(name, request):
            if fault.source != "input":  # a patch that does not apply is no fault of the machine
                self.fault = fault
            return PatchDecision(answer="undecided", reason=fault.text)
        self._runs.append(self._folder.run(name))
        return decision_of(self._runs[-1], name)

    def _make_run(self, name: str, request: Request) -> Fault | None:
        """Have a worker make the run, unless the task's folder has it from before."""
        if self._folder.has(name):
            return None
        response = self._dispatcher.send(request, self._folder)
        if response.fault is None:
            self._folder.keep(name, response.run)
        return response.fault


def decision_of(check: CodeRecord, folder_name: str) -> PatchDecision:
    """Turn a verdict into a decision. `unproven` is undecided: with no test, any patch gets it."""
    assert isinstance(check, CheckRecord)
    known = {"verdict": check.verdict, "reason": check.reason, "run": folder_name}
    if check.verdict in (None, "unproven"):
        return PatchDecision(answer="undecided", **known)
    return PatchDecision(answer="accepted" if check.verdict == "proven" else "rejected", **known)


def _why_no_test(test_run: CodeRecord | None) -> str | None:
    """Return why the task has no sealed test. None if it has one."""
    if test_run is None:
        return "--tests has no run for this instance."
    return None if test_run.test else test_run.reason or "The run ended with no test."
