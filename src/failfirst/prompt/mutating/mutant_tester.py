"""Plants one fault in a prompt, and finds out whether the tests catch it.

A mutant is the prompt with the fault planted. A probe is a short conversation in which the fault
should show. The steps are: check that the original prompt behaves well in the probe, have a model
write a mutant that misbehaves in it, and run the visible tests on that mutant.
"""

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
from failfirst.prompt.suite.names import unknown_in_mocks, unknown_name_message
from failfirst.prompt.suite.trace import transcript
from failfirst.prompt.suite.writing import as_yaml, short_form
from failfirst.runs.prompt_record import Mutant


@dataclass
class MutantTester:
    """Tries faults, one at a time, on the prompt `version`."""

    harness: Harness
    runner: PromptTestRunner
    spec: Spec
    suite: Suite
    version: PromptVersion
    generator: GeneratorSettings
    passing_tests: Sequence[PromptTest]
    """The visible tests that the original prompt passes. Only these can catch a mutant."""
    suggested_tests: list[PromptTest] = field(default_factory=list)
    """New tests, each of which would catch a mutant that survived."""

    def try_fault(self, fault: PlannedFault) -> Mutant:
        """Plant one fault, and return a record whose status says what became of it.

        The status is `killed` if a test catches the mutant, and `survived` if none does. It is
        `not_activated` if no edit of the prompt made the agent misbehave. It is `invalid_probe` if
        the probe names an unknown tool or argument, or if even the original prompt fails the probe.
        """

        def outcome(status: str, detail: str, **more: Any) -> Mutant:
            fields = {"id": fault.id, "severity": fault.severity, "status": status}
            return Mutant.model_validate({**fields, "detail": detail, **more})

        if problem := self._problem_with_probe(fault):
            return outcome("invalid_probe", problem)
        mocks = fault.activation_probe.mocks
        if mocks is None and self.suite.tools:
            mocks = self.harness.ask_author(mocks_phase(self.spec, fault))
        probe_runner = ProbeRunner(self.runner, self.suite, fault, mocks or {})
        self.harness.emit("stage", name=f"{fault.id}: check the original prompt")
        control = probe_runner.control(self.version)
        if not control.passed:
            miss = control.failing[0].misses[0]
            return outcome("invalid_probe", f"Even with the original prompt, the agent {miss}.")
        mutant, activation, attempts = self._make_mutant(fault, probe_runner)
        if mutant is None or activation is None:
            return outcome(
                "not_activated",
                "No edit of the prompt made the agent show the fault.",
                attempts=attempts,
            )
        self.harness.write(f"mutant-{fault.id}.diff", mutant.diff_from(self.version))
        if catching := self._find_catching_test(fault, mutant):
            detail = f"The agent {catching.failing[0].misses[0]}."
            return outcome("killed", detail, attempts=attempts, killed_by=catching.test.id)
        healthy, faulty = (
            [sample.trace for sample in sampled.samples if not sample.misses]
            for sampled in (control, activation)
        )
        test = missing_test(fault, probe_runner.probe_test, healthy, faulty)
        if test:
            self.suggested_tests.append(test)
        text = as_yaml([short_form(test)], spread=2) if test else None
        detail = f"No visible test catches this: {fault.intent.strip()}"
        return outcome("survived", detail, attempts=attempts, missing_test=text)

    def _problem_with_probe(self, fault: PlannedFault) -> str | None:
        """Say which unknown tool or argument the probe names, or return None if it names none."""
        probe, tools = fault.activation_probe, [tool.name for tool in self.suite.tools]
        for name in probe.expect_violation.trace.tool_names:
            if name not in tools:
                return unknown_name_message("a tool", name, tools)
        return next(unknown_in_mocks(self.suite, probe.mocks or {}), None)

    def _make_mutant(
        self, fault: PlannedFault, probe_runner: ProbeRunner
    ) -> tuple[PromptVersion | None, SampledTest | None, int]:
        """Ask the model for mutants until one shows the fault in the probe.

        Returns that mutant, its samples of the probe and the number of attempts. The first two are
        None if no attempt worked.
        """
        failed: list[FailedAttempt] = []
        for number in range(1, self.generator.max_attempts + 1):
            phase = plant_phase(self.version, fault, self.generator.constraints, failed)
            if (mutant := self.harness.ask_author(phase)) is None:
                return None, None, number
            self.harness.emit("stage", name=f"{fault.id}: see if the fault shows, attempt {number}")
            activation = probe_runner.activation(mutant)
            if activation.passed:
                return mutant, activation, number
            # Tool results are left out: they may come from the suite, which the model must not see.
            seen = transcript(activation.failing[0].trace, results=False)
            failed.append(FailedAttempt(mutant.diff_from(self.version), seen))
        return None, None, len(failed)

    def _find_catching_test(self, fault: PlannedFault, mutant: PromptVersion) -> SampledTest | None:
        """Return the first test that reliably fails with the mutant, or None if there is none.

        Tests that use the same tools as the fault run first, since they are the likeliest to fail.
        """
        self.harness.emit("stage", name=f"{fault.id}: run the visible tests")
        tools = set(fault.activation_probe.expect_violation.trace.tool_names)
        tests = sorted(self.passing_tests, key=lambda test: -len(tools & test.tool_names))
        size = self.runner.concurrency
        for start in range(0, len(tests), size):
            for sampled in self.runner.run(self.suite, tests[start : start + size], mutant):
                if sampled.failed and self._is_repeatable(sampled.test, mutant):
                    return sampled
        return None

    def _is_repeatable(self, test: PromptTest, mutant: PromptVersion) -> bool:
        """Return True if the test fails again with the mutant, and passes with the original.

        Without this, a flaky test would sooner or later seem to catch any mutant.
        """
        return (
            self.runner.run(self.suite, [test], mutant)[0].failed
            and self.runner.run(self.suite, [test], self.version)[0].passed
        )
