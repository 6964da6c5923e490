"""A task that is open for rollouts. Its real fix is used only to score finished work."""

import contextlib
import random
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from failfirst.bench.instances import Instance
from failfirst.bench.labelled_patches import LabelledPatches
from failfirst.bench.project import prepare_project
from failfirst.bench.scoring.fixes import score_fix
from failfirst.bench.scoring.reference import Reference
from failfirst.judge.bundle import Bundle
from failfirst.judge.edits import edits_of
from failfirst.judge.evidence import GivenTestSet
from failfirst.judge.gate import Gate
from failfirst.judge.judge import Judge, JudgedPatch
from failfirst.judge.sealed import sealed_patch, sealed_test_passes
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.project import PythonProject, open_project
from failfirst.repro.reading.report import Report
from failfirst.repro.transcribe.attempt import transcribe
from failfirst.repro.writing import WritingInputs
from failfirst.runs.events import discard
from failfirst.runs.record import CodeRecord, FixRecord, SealedTest
from failfirst.settings import Settings, load_settings
from failfirst.train.rewards import balanced_accuracy
from failfirst.workspace.files import Changes

T = TypeVar("T")
_MOST_PATCHES, _MOST_RIGHT, _MOST_TO_LABEL = 8, 4, 16


@dataclass(frozen=True)
class RolloutOptions:
    """What the command line says about all tasks. Each task adds its project's own settings."""

    given: Mapping[str, Any]
    settings: Settings
    earlier_runs: Sequence[CodeRecord]
    patches: LabelledPatches
    no_fallback: bool

    @property
    def fixed_on_resume(self) -> dict[str, Any]:
        """The options that a resumed run may not change."""
        fixed = self.settings.model_dump(include={"compact", "max_steps", "max_tokens", "rounds"})
        runs = sorted(run.started.isoformat() for run in self.earlier_runs)
        optional = {"runs": runs, "patches": self.patches.labels, "no_fallback": self.no_fallback}
        return fixed | {name: value for name, value in optional.items() if value}

    @contextlib.contextmanager
    def open_task(self, instance: Instance) -> Iterator["OpenTask"]:
        repo, given = prepare_project(instance.task, {**self.given, "strength_time": 0})
        checkout = find_checkout(repo)
        with open_project(checkout, load_settings(checkout.project, given)[0]) as project:
            yield OpenTask(instance, project, self)


class _Cache:
    """Computes each key's value once. A thread that asks in the meantime waits for it."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._values: dict[Hashable, object] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks[key]:
            if key not in self._values:
                self._values[key] = compute()
            return cast(T, self._values[key])


class _SharedGate(Gate):
    """A gate that runs the tests of identical bundles only once."""

    def __init__(self, project: PythonProject, report: str) -> None:
        super().__init__(project, report)
        self._admitted = _Cache()

    def admit(self, bundle: Bundle, **options: Any) -> SealedTest:
        return self._admitted.get(
            repr((bundle, options)), partial(super().admit, bundle, **options)
        )


class _SharedJudge(Judge):
    """A judge for several threads, which judges identical patches only once."""

    def __init__(self, project: PythonProject) -> None:
        super().__init__(project, discard)
        self._judged, self._one_at_a_time = _Cache(), threading.Lock()

    def judge(self, *arguments: Any, **options: Any) -> JudgedPatch:
        key, judge = repr((arguments, options)), partial(super().judge, *arguments, **options)
        with self._one_at_a_time:
            return self._judged.get(key, judge)


class OpenTask:
    """All rollouts of a task share this, so a test or patch that several write is run only once."""

    def __init__(self, instance: Instance, project: PythonProject, options: RolloutOptions) -> None:
        self.task, self.project = instance.task, project
        self.report = Report.of(instance.task.problem_statement)
        self.judge, self._gate = _SharedJudge(project), _SharedGate(project, self.report.text)
        self._reference, self._options = Reference(project, instance.answer), options
        self._earlier = [run for run in options.earlier_runs if run.report == self.report.text]
        self._cache = _Cache()

    def tester_inputs(self) -> WritingInputs:
        """Return what a tester starts from, which includes the test that needs no model."""
        given = self.project, self.report, self._gate
        return WritingInputs(
            *given, self._cache.get("attempt", lambda: transcribe(*given, discard))
        )

    def feedback_test(self) -> GivenTestSet | None:
        """Return an earlier run's sealed test, or else the one that needs no model. A repairer's
        feedback never comes from the official tests, because they score it."""
        base = self.project.base
        for record in self._earlier:
            if record.test and record.test.base_tree == base.tree:
                return GivenTestSet.sealed(record.test, base.changes(sealed_patch(record)))
        sealed = None if self._options.no_fallback else self.tester_inputs().attempt.sealed
        return sealed and GivenTestSet.sealed(sealed[1], base.changes(sealed[0].patch))

    def passes_official_tests(self, patch: bytes) -> bool:
        score = partial(score_fix, self._reference, patch.decode(errors="replace"))
        return self._cache.get(patch, score).resolved

    def accuracy(self, bundle: Bundle, test: SealedTest) -> Fraction | None:
        """Return a sealed test's balanced accuracy, or None if it fails with the real fix."""
        nodes = (*test.contract.guard_nodes, *test.contract.test_nodes)

        def measure() -> Fraction | None:
            changes = self.project.base.changes(bundle.patch)

            def passes(fix: Changes) -> bool:
                return sealed_test_passes(
                    test, self.project.runner.run_fresh({**fix, **changes}, nodes)
                )

            if not passes(self._reference.fix):
                return None
            others = self._cache.get("labelled", self._labelled_patches)
            return balanced_accuracy([(True, True), *((ok, passes(fix)) for ok, fix in others)])

        return self._cache.get((bundle.patch, nodes), measure)

    def _labelled_patches(self) -> list[tuple[bool, Changes]]:
        """Return patches other than the real fix, each after whether it is right."""
        base, given, task_id = self.project.base, self._options.patches, self.task.instance_id
        if labels := [each for each in given.labels if each.instance_id == task_id]:
            patches = [(each.label, given.texts[task_id][each.id]) for each in labels]
            applied = [(label == "right", self._reference.applied(text)) for label, text in patches]
            return [(is_right, fix) for is_right, fix in applied if fix][: _MOST_PATCHES - 1]
        labelled: list[tuple[bool, Changes]] = []
        seen = [self._reference.fix, {}]
        for fix in self._other_fixes():
            fix = {path: file for path, file in fix.items() if file != base.read(path)}
            if len(seen) > _MOST_TO_LABEL or len(labelled) == _MOST_PATCHES - 1:
                break
            if fix not in seen:
                seen.append(fix)
                is_right = self.passes_official_tests(base.diff(fix))
                if not is_right or sum(ok for ok, _ in labelled) < _MOST_RIGHT - 1:
                    labelled.append((is_right, fix))
        return labelled

    def _other_fixes(self) -> Iterator[Changes]:
        """Yield the repairs of earlier runs, and then mutants of the real fix."""
        for record in self._earlier:
            repair = record.repair if isinstance(record, FixRecord) else None
            for each in repair.rounds if repair else ():
                patch = Path(record.out, Path(each.patch).name).read_text(errors="replace")
                yield self._reference.applied(patch) or {}
        real, source = self._reference.fix, self.project.language.source
        edits = edits_of(self.project.base, real)
        variants = [v for e in edits for v in (*source.undone_hunks(e), *source.mutants(e))]
        random.Random(0).shuffle(variants)
        yield from ({**real, each.change.file: each.file} for each in variants)
