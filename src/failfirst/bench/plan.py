"""Turning the arguments of a `bench` command into a plan, before any money is spent.

In the functions here, `given` holds the settings from the command line, and `source` names the file
or dataset that the instances came from.

An instance is one bug, with its real fix and tests. Workers are the processes that carry out the
plan.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from failfirst.bench.earlier_tests import find_test_runs
from failfirst.bench.instances import Instance, chosen
from failfirst.bench.labelled_patches import LabelledPatches
from failfirst.bench.predictions import read_predictions
from failfirst.bench.submission import Submission
from failfirst.errors import InputError
from failfirst.jobs.participants import Participants
from failfirst.runs.bench_record import PatchLabel, Subject
from failfirst.runs.record import ReproRecord
from failfirst.settings import Settings, load_settings

# Each instance says how its own project runs, so the user's values for these are not passed on.
_PROJECT_SETTINGS = {"python", "runner", "test_command", "env", "build", "image"}
_PROJECT_SETTINGS |= {"source_paths", "test_paths", "allow_network"}
# These may be what made the infrastructure fail, so a resumed run may change them.
_MACHINE_SETTINGS = ("sandbox", "timeout", "max_memory", "base_url")
_NO_MODEL = {"model": None, "tester_model": None, "no_model": True}


@dataclass(frozen=True)
class Plan:
    """Everything that decides a benchmark's results.

    `subjects` says whether tests, fixes or both are scored. `repeats` is how often each instance is
    run, by id. `tester` and `repairer` name the models that write the tests and the fixes.
    """

    command: Literal["repro", "fix", "patches", "score"]
    source: str
    instances: Sequence[Instance]
    settings: Settings
    subjects: Sequence[Subject]
    repeats: Mapping[str, int]
    tester: str | None = None
    repairer: str | None = None
    given: Mapping[str, Sequence[Submission]] = field(default_factory=dict)
    """For `score`: what is to be scored, by instance id."""
    # The fields from here to `challenge` are for `patches`.
    patches: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By instance id, and then by patch id."""
    labels: Sequence[PatchLabel] = ()
    """They go into the run's record, where scoring reads them, and never to a worker."""
    test_runs: Mapping[str, ReproRecord] | None = None
    """The earlier runs whose tests are reused, by instance id. None to write new tests."""
    sealed_only: bool = False
    """Decide on each patch only by the test that was written for its bug, with no whole `check`."""
    challenge: bool = False
    """Also have a model look for a test that each patch fails."""
    notes: Sequence[str] = ()

    @cached_property
    def chosen(self) -> dict[str, Any]:
        """The settings that the user set explicitly, to send to workers."""
        return self.settings.model_dump(mode="json", exclude_unset=True, exclude=_PROJECT_SETTINGS)

    @property
    def for_tester(self) -> dict[str, Any]:
        """The settings for writing a test."""
        return self.chosen if self.tester else self.chosen | _NO_MODEL

    @property
    def for_judge(self) -> dict[str, Any]:
        """The settings for `check`. Steps that take time but cannot change its verdict are turned
        off, unless the user asked for them."""
        off = {}
        if not self.challenge:  # the challenger is shown the differences in behaviour
            off["compare_time"] = 0
        if not self.settings.min_strength:
            off["strength_time"] = 0
        return off | self.chosen

    @cached_property
    def digest(self) -> str:
        """A hash of the plan. A run can be resumed only by a plan with the same hash."""
        affecting_results = {
            k: v for k, v in self.chosen.items() if not k.endswith(_MACHINE_SETTINGS)
        }
        total = hashlib.sha256(
            json.dumps([self.command, affecting_results], sort_keys=True).encode()
        )
        for each in self.instances:
            total.update(repr((each, self.repeats[each.id], self.given.get(each.id))).encode())
        if self.patches:
            seals = None
            if self.test_runs:
                seals = {name: run.test and run.test.seal for name, run in self.test_runs.items()}
            total.update(json.dumps([self.patches, seals, self.sealed_only]).encode())
        if self.challenge:
            total.update(b"challenge")
        return total.hexdigest()


def plan_agents(
    command: Literal["repro", "fix"],
    source: str,
    instances: Sequence[Instance],
    given: Mapping[str, Any],
    repeats: int,
) -> Plan:
    """Plan `bench repro` or `bench fix`. Raises InputError if a model that is needed is not
    named."""
    settings, fixing = _settings(given), command == "fix"
    participants = Participants(settings, given, fixing=fixing)
    participants.require_models()
    if settings.without and not participants.tester_name:
        raise InputError("--without needs a model that writes the test.", "Name one with --model.")
    subjects: list[Subject] = ["tests", "fixes"] if fixing else ["tests"]
    counts = {instance.id: repeats for instance in instances}
    repairer = participants.repairer_name if fixing else None
    return Plan(
        command, source, instances, settings, subjects, counts, participants.tester_name, repairer
    )


def plan_patches(
    source: str,
    instances: Sequence[Instance],
    given: Mapping[str, Any],
    labelled: LabelledPatches,
    tests: Path | None,
    *,
    sealed_only: bool,
    challenge: bool,
) -> Plan:
    """Plan `bench patches` for the instances that have a patch. `tests` holds earlier runs."""
    instances = [each for each in instances if each.id in labelled.texts]
    ids = [each.id for each in instances]
    if sealed_only and challenge:
        raise InputError(
            "--challenge is part of the verdict, which --sealed-only leaves out.", "Give only one."
        )
    if tests is None or challenge:
        plan = plan_agents("repro", source, instances, given, repeats=1)
    elif given.get("model"):
        raise InputError(
            "With --tests, no test is written.", "Leave out --model, or add --challenge."
        )
    else:
        plan = Plan("patches", source, instances, _settings(given), [], dict.fromkeys(ids, 1))
    if challenge and plan.tester is None:
        raise InputError("--challenge needs a model.", "Name one with --model.")
    notes = []
    if labelled.left_out:
        notes.append(f"Patches that are left out, being for other instances: {labelled.left_out}.")
    return replace(
        plan,
        command="patches",
        subjects=[],
        patches=labelled.texts,
        labels=labelled.labels,
        test_runs=None if tests is None else find_test_runs(tests, ids),
        sealed_only=sealed_only,
        challenge=challenge,
        notes=notes,
    )


def plan_scoring(
    source: str,
    instances: Sequence[Instance],
    patterns: Sequence[str],
    given: Mapping[str, Any],
    predictions: tuple[Sequence[str], Subject | None],
) -> Plan:
    """Plan `bench score` for the instances that match `patterns`. `predictions` is where the
    patches are, and whether they are tests or fixes if the user said so."""
    found, subject = read_predictions(*predictions, instances), predictions[1]
    if subject == "tests":
        found = {
            k: [replace(s, round_0=None, fix=None, verdict=None) for s in v]
            for k, v in found.items()
        }
    submissions = [each for group in found.values() for each in group]
    subjects: list[Subject] = []
    if subject == "tests" or any(each.test is not None for each in submissions):
        subjects.append("tests")
    if subject == "fixes" or any(each.fix is not None for each in submissions):
        subjects.append("fixes")
    instances = chosen(instances, patterns)
    counts = {each.id: len(found[each.id]) for each in instances}
    return Plan("score", source, instances, _settings(given), subjects, counts, given=found)


def _settings(given: Mapping[str, Any]) -> Settings:
    """Load the user's settings without any project's. Each worker reads its own project's."""
    return load_settings(Path(), given, pyproject=b"")[0]
