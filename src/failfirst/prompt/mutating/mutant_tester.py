"""One fault's fate: a control run, a mutant that shows the fault, and a test that catches it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from failfirst.prompt.harness import Harness
from failfirst.prompt.mutating.mutator import FailedAttempt, mocks_phase, plant_phase
from failfirst.prompt.mutating.pack import GeneratorSettings, PlannedFault
from failfirst.prompt.mutating.probe import ProbeRunner
from failfirst.prompt.mutating.suggestion import missing_test
from failfirst.prompt.running.runner import PromptTestRunner
from failfirst.prompt.running.samples import SampledTest
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.names import unknown, unknown_in_mocks
from failfirst.prompt.suite.trace import transcript
from failfirst.prompt.suite.writing import as_yaml, short_form
from failfirst.runs.prompt_record import Mutant


@dataclass
class MutantTester:
    harness: Harness
    runner: PromptTestRunner
    spec: Spec
    suite: Suite
    version: PromptVersion
    generator: GeneratorSettings
    passing_tests: Sequence[PromptTest]
    """The visible tests that the unmutated prompt passes. No other can kill."""
    missing: list[PromptTest] = field(default_factory=list)

    def try_fault(self, fault: PlannedFault) -> Mutant:
        def verdict(status: str, detail: str, **more: Any) -> Mutant:
            fields = {"id": fault.id, "severity": fault.severity, "status": status}
            return Mutant.model_validate({**fields, "detail": detail, **more})

        if problem := self._unusable(fault):
            return verdict("invalid_probe", problem)
        mocks = fault.activation_probe.mocks
        if mocks is None:
            mocks = (
                self.harness.ask_author(mocks_phase(self.spec, fault)) if self.suite.tools else {}
            )
        probe_runner = ProbeRunner(self.runner, self.suite, fault, mocks or {})
        self.harness.emit("stage", name=f"{fault.id}: control run")
        control = probe_runner.control(self.version)
        if not control.passed:
            miss = control.failing[0].misses[0]
            return verdict("invalid_probe", f"With the unmutated prompt, the agent {miss}.")
        mutant, shown, attempts = self._activate(fault, probe_runner)
        if mutant is None or shown is None:
            return verdict("not_activated", "No mutant showed the fault.", attempts=attempts)
        self.harness.write(f"mutant-{fault.id}.diff", mutant.diff_from(self.version))
        if killer := self._killer(fault, mutant):
            detail = f"The agent {killer.failing[0].misses[0]}."
            return verdict("killed", detail, attempts=attempts, killed_by=killer.test.id)
        healthy, faulty = (
            [sample.trace for sample in sampled.samples if not sample.misses]
            for sampled in (control, shown)
        )
        test = missing_test(fault, probe_runner.probe_test, healthy, faulty)
        self.missing += [test] if test else []
        text = as_yaml([short_form(test)], spread=2) if test else None
        detail = f"No visible test catches this: {fault.intent.strip()}"
        return verdict("survived", detail, attempts=attempts, missing_test=text)

    def _unusable(self, fault: PlannedFault) -> str | None:
        probe, tools = fault.activation_probe, [tool.name for tool in self.suite.tools]
        for name in probe.expect_violation.trace.tool_names:
            if name not in tools:
                return unknown("a tool", name, tools)
        return next(unknown_in_mocks(self.suite, probe.mocks or {}), None)

    def _activate(
        self, fault: PlannedFault, probe_runner: ProbeRunner
    ) -> tuple[PromptVersion | None, SampledTest | None, int]:
        failed: list[FailedAttempt] = []
        for number in range(1, self.generator.max_attempts + 1):
            phase = plant_phase(self.version, fault, self.generator.constraints, failed)
            if (mutant := self.harness.ask_author(phase)) is None:
                return None, None, number
            self.harness.emit("stage", name=f"{fault.id}: probe attempt {number}")
            shown = probe_runner.activation(mutant)
            if shown.passed:
                return mutant, shown, number
            # Without results, which may come from the suite's mocks.
            seen = transcript(shown.failing[0].trace, results=False)
            failed.append(FailedAttempt(mutant.diff_from(self.version), seen))
        return None, None, len(failed)

    def _killer(self, fault: PlannedFault, mutant: PromptVersion) -> SampledTest | None:
        """The likeliest tests run first, and the rest only if those pass."""
        self.harness.emit("stage", name=f"{fault.id}: the visible tests")
        tools = set(fault.activation_probe.expect_violation.trace.tool_names)
        tests = sorted(self.passing_tests, key=lambda test: -len(tools & test.tool_names))
        size = self.runner.concurrency
        for start in range(0, len(tests), size):
            for sampled in self.runner.run(self.suite, tests[start : start + size], mutant):
                if sampled.failed and self._is_repeatable(sampled.test, mutant):
                    return sampled
        return None

    def _is_repeatable(self, test: PromptTest, mutant: PromptVersion) -> bool:
        """Among many tests, an unsteady one would sooner or later kill any mutant."""
        return (
            self.runner.run(self.suite, [test], mutant)[0].failed
            and self.runner.run(self.suite, [test], self.version)[0].passed
        )
