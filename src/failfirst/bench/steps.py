"""The steps for one task of `bench repro`, `fix` or `score`: get its patches, and score them.

A task may be repeated. In `bench fix`, one test is written, and every repeat makes its fix against
that test.

A task, or instance, is one bug. Each step is a request that the dispatcher sends to a worker
process. A submission is the test and the fix from one repeat. A fault is a failure of the machine,
the model's service or the input, as opposed to a wrong answer.
"""

from collections.abc import Mapping
from typing import Any

from failfirst.bench.dispatch import Dispatcher
from failfirst.bench.folder import SHARED_TEST, TaskFolder
from failfirst.bench.instances import Instance
from failfirst.bench.messages import Fault, Request, Score, WriteFix, WriteTest
from failfirst.bench.plan import Plan
from failfirst.bench.submission import Submission
from failfirst.runs.bench_record import FixScore, TaskResult, TestScore


class Steps:
    """Carries out those steps for one task, skipping the runs that its folder already has."""

    def __init__(
        self, plan: Plan, instance: Instance, folder: TaskFolder, dispatcher: Dispatcher
    ) -> None:
        self._plan, self._instance, self._task = plan, instance, instance.task
        self._folder, self._dispatcher = folder, dispatcher
        self.fault: Fault | None = None
        """The last fault that retries did not cure."""

    def carry_out(self) -> list[TaskResult]:
        """Do what is left of the task. Save and return a result for each repeat. Raises
        CapReached."""
        results = self._folder.results(self._plan.repeats[self._instance.id])
        unscored_repeats = [result.repeat for result in results if result.status != "scored"]
        scored = self._score(self._submissions(unscored_repeats))
        results = [scored.get(result.repeat, result) for result in results]
        self._folder.save(results)
        return results

    def _submissions(self, repeats: list[int]) -> dict[int, Submission]:
        """Return the patches of each of these repeats, running the agents where necessary."""
        plan, folder = self._plan, self._folder
        if plan.command == "score":
            return {repeat: plan.given[self._instance.id][repeat - 1] for repeat in repeats}
        request: Request = WriteTest(task=self._task, settings=plan.for_tester)
        if plan.command == "fix":
            if fault := self._make_run(SHARED_TEST, request):
                return dict.fromkeys(repeats, Submission(failure=fault.text))
            test_run = folder.read(SHARED_TEST)
            request = WriteFix(task=self._task, settings=plan.chosen, test_run=test_run)
        faults = {repeat: self._make_run(str(repeat), request) for repeat in repeats}
        return {
            repeat: folder.submission(repeat) or Submission(failure=fault.text if fault else None)
            for repeat, fault in faults.items()
        }

    def _make_run(self, name: str, request: Request) -> Fault | None:
        """Have a worker make the run `name`, unless it is stored already. Return its fault, if
        any."""
        if self._folder.has(name):
            return None
        response = self._dispatcher.send(request, self._folder)
        if response.fault is None:
            self._folder.keep(name, response.run)
        self.fault = response.fault or self.fault
        return response.fault

    def _score(self, submissions: Mapping[int, Submission]) -> dict[int, TaskResult]:
        """Have a worker score each distinct patch once, and return the result of each repeat."""
        made = submissions.values()
        tests = list(dict.fromkeys(each.test for each in made if each.test))
        fixes = list(dict.fromkeys(p for each in made for p in (each.round_0, each.fix) if p))
        test_scores: dict[str | None, TestScore] = {"": TestScore(applies=False)}
        fix_scores: dict[str | None, FixScore] = {"": FixScore(applies=False)}
        scoring_error = None
        if tests or fixes:
            answer, settings = self._instance.answer, self._plan.chosen
            request = Score(
                task=self._task, settings=settings, answer=answer, tests=tests, fixes=fixes
            )
            response = self._dispatcher.send(request, self._folder)
            scoring_error = response.fault and response.fault.text
            test_scores.update(zip(tests, response.tests, strict=False))
            fix_scores.update(zip(fixes, response.fixes, strict=False))
        results = {}
        for repeat, each in submissions.items():
            identity: dict[str, Any] = {"instance_id": self._instance.id, "repeat": repeat}
            if failure := each.failure or scoring_error:
                results[repeat] = TaskResult(
                    **identity, status="failed", reason=failure, usage=each.usage
                )
                continue
            results[repeat] = TaskResult(
                **identity,
                status="scored",
                reason=each.reason,
                test=test_scores.get(each.test),
                round_0=fix_scores.get(each.round_0),
                fix=fix_scores.get(each.fix),
                verdict=each.verdict,
                usage=each.usage,
            )
        return results
