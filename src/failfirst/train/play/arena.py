"""A task made ready for rollouts. What knows the real fix here only scores finished work."""

import contextlib
import random
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

from failfirst.bench.instances import Instance
from failfirst.bench.project import prepare_project
from failfirst.bench.scoring.fixes import score_fix
from failfirst.bench.scoring.reference import Reference
from failfirst.judge.edits import edits_of
from failfirst.judge.evidence import GivenTestSet
from failfirst.judge.gate import Gate
from failfirst.judge.sealed import sealed_patch, sealed_test_passes
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.project import PythonProject, open_project
from failfirst.repro.reading.report import Report
from failfirst.repro.transcribe.attempt import transcribe
from failfirst.repro.writing import Brief
from failfirst.runs.events import discard
from failfirst.runs.record import RunRecord, SealedTest
from failfirst.settings import Settings, load_settings
from failfirst.train.earlier import find_runs
from failfirst.train.rewards import balanced_accuracy
from failfirst.workspace.files import Changes

MOST_PATCHES = 8
_MOST_RIGHT = 4
_MOST_LABELLED = 16


@dataclass(frozen=True)
class Venue:
    """What all tasks share."""

    given: Mapping[str, Any]
    settings: Settings
    """The user's alone. Each task adds its project's."""
    earlier: Mapping[str, Sequence[RunRecord]]
    """Runs by report, for their sealed tests and their patches."""

    @classmethod
    def of(cls, given: Mapping[str, Any], runs: Sequence[Path]) -> "Venue":
        earlier = defaultdict(list)
        for record in find_runs(runs):
            earlier[record.report].append(record)
        settings = load_settings(Path(), given, pyproject=b"")[0]
        return cls({**given, "strength_time": 0}, settings, earlier)

    @property
    def deciding(self) -> dict[str, Any]:
        """What a resumed run may not change."""
        limits = self.settings.model_dump(include={"compact", "max_steps", "max_tokens", "rounds"})
        runs = [run.started.isoformat() for each in self.earlier.values() for run in each]
        return limits | ({"runs": sorted(runs)} if runs else {})

    @contextlib.contextmanager
    def arena(self, instance: Instance) -> Iterator["Arena"]:
        repo, given = prepare_project(instance.task, self.given)
        checkout, report = find_checkout(repo), Report.of(instance.task.problem_statement)
        with open_project(checkout, load_settings(checkout.project, given)[0]) as project:
            yield Arena(instance, project, report, self.earlier.get(report.text, ()))


class Arena:
    def __init__(
        self,
        instance: Instance,
        project: PythonProject,
        report: Report,
        earlier: Sequence[RunRecord],
    ) -> None:
        self.task, self.project, self.report = instance.task, project, report
        self._reference, self._earlier = Reference(project, instance.answer), earlier
        self._lock = threading.Lock()

    def brief(self) -> Brief:
        with self._lock:
            return self._brief

    def hidden_tests(self) -> GivenTestSet | None:
        """What gives a repairer feedback: an earlier run's sealed test, or else the one that needs
        no model. Never the official tests, which score it."""
        for record in self._earlier:
            if record.test and record.test.base_tree == self.project.base.tree:
                return GivenTestSet.sealed(
                    record.test, self.project.base.changes(sealed_patch(record))
                )
        sealed = self.brief().attempt.sealed
        return sealed and GivenTestSet.sealed(sealed[1], self.project.base.changes(sealed[0].patch))

    def is_right(self, fix: Changes) -> bool:
        patch = self.project.base.diff(fix).decode(errors="replace")
        with self._lock:
            return score_fix(self._reference, patch).resolved

    def accepts_real_fix(self, test: SealedTest, changes: Changes) -> bool:
        return self._accepts(test, changes, self._reference.fix)

    def accuracy(self, test: SealedTest, changes: Changes) -> Fraction:
        with self._lock:
            labelled = self.labelled
        return balanced_accuracy((ok, self._accepts(test, changes, fix)) for fix, ok in labelled)

    @cached_property
    def labelled(self) -> list[tuple[Changes, bool]]:
        """Patches, each with whether it passes the official tests."""
        base, real = self.project.base, self._reference.fix
        right, wrong, seen = [real], list[Changes](), [real, {}]
        for fix in self._rivals():
            fix = {path: file for path, file in fix.items() if file != base.read(path)}
            if len(seen) > _MOST_LABELLED or len(right[:_MOST_RIGHT] + wrong) >= MOST_PATCHES:
                break
            if fix not in seen:
                seen.append(fix)
                score = score_fix(self._reference, base.diff(fix).decode(errors="replace"))
                (right if score.resolved else wrong).append(fix)
        return [(fix, True) for fix in right[:_MOST_RIGHT]] + [(fix, False) for fix in wrong]

    def _rivals(self) -> Iterator[Changes]:
        """Models' own mistakes come first."""
        for record in self._earlier:
            for each in record.repair.rounds if record.repair else ():
                patch = Path(record.out, Path(each.patch).name).read_text(errors="replace")
                yield self._reference.applied(patch) or {}
        real = self._reference.fix
        edits, source = edits_of(self.project.base, real), self.project.language.source
        variants = [
            each for edit in edits for each in (*source.undone_hunks(edit), *source.mutants(edit))
        ]
        random.Random(0).shuffle(variants)
        yield from ({**real, each.change.file: each.file} for each in variants)

    def _accepts(self, test: SealedTest, changes: Changes, fix: Changes) -> bool:
        nodes = [*test.contract.guard_nodes, *test.contract.test_nodes]
        return sealed_test_passes(test, self.project.runner.run_fresh({**fix, **changes}, nodes))

    @cached_property
    def _brief(self) -> Brief:
        gate = Gate(self.project, self.report.text)
        return Brief(
            self.project, self.report, gate, transcribe(self.project, self.report, gate, discard)
        )
