"""Makes tests from a spec's tree and overlay, with no model.

First come a few paths that between them take every branch. Then each comparison and each boundary
that those leave untried gets a test of its own; see `goals`.
"""

import json
import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

from pydantic import ValidationError

from failfirst.prompt.simulating.conversation import TestPlayer
from failfirst.prompt.spec.diagrams import States, TooTangled
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.overlay import Value
from failfirst.prompt.spec.paths import Paths
from failfirst.prompt.spec.solver import Solver, ordinary
from failfirst.prompt.spec.tree import Edge, Tree
from failfirst.prompt.suite.frame import frame_of
from failfirst.prompt.suite.model import HIDDEN_KINDS, Kind, PromptTest
from failfirst.prompt.vetting.contradictions import Vetter
from failfirst.prompt.vetting.effects import Effects
from failfirst.prompt.vetting.goals import Fork, Goal, boundary_goals, condition_goals
from failfirst.prompt.vetting.obstacles import Obstacles
from failfirst.prompt.vetting.planning import Plan, plans_for, steps_of
from failfirst.prompt.vetting.staging import Scene, Unstageable, stage_plan

MAX_STEPS = 25_000
"""Branches taken by all the tests together. A file with more is too big to read back."""
_UNDECIDED = "Undecided: the tree is too tangled to find a path in the work allowed."
_OVER_THE_LIMIT = (
    "Every path through it passes max_tool_calls_per_turn. Raise that, or drop a call."
)
_NODES_SHOWN = 12


@dataclass(frozen=True)
class Derivation:
    tests: list[PromptTest] = field(default_factory=list)
    """Visible `branch` and `condition` tests, then hidden `paraphrase` and `boundary` tests."""
    skipped: dict[str, str] = field(default_factory=dict)
    """For each branch that has no test, such as `branch:N2#1`, the cause and the next step."""


def derive_tests(spec: Spec) -> Derivation:
    """Derive a spec's tests. It must have no lint errors. The same spec gives the same tests."""
    return _Deriver(Tree(spec)).derive()


class _Deriver:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._solver = tree, Solver(tree)
        self._obstacles, self._vetter = Obstacles(self._solver), Vetter(tree.spec)
        self._player = TestPlayer(tree, frame_of(tree.spec))
        # Where two branches hold, the spec is unclear: test there only if nowhere else will do.
        self._guards = (self._obstacles.sole_guard, self._obstacles.guard)
        self._paths: dict[int, Paths] = {}
        self._wanted = dict.fromkeys(tree.all_edges)
        self._causes: dict[Edge, str] = {}
        self._branch_tests: list[tuple[PromptTest, Scene]] = []
        self._by_path: dict[tuple[Edge, ...], str] = {}
        self._values_at: dict[Edge, list[Mapping[str, Value]]] = defaultdict(list)
        """For each branch, the values with which the tests so far take it."""
        self._situations: set[str] = set()
        self._steps = 0

    def derive(self) -> Derivation:
        try:
            for level in range(len(self._guards)):
                if self._wanted:
                    self._cover_branches(self._paths_at(level))
            self._causes = self._obstacles.causes(self._wanted) | self._causes
        except TooTangled:
            self._causes = dict.fromkeys(self._wanted, _UNDECIDED) | self._causes
        if self._branch_tests:
            for goals, edge in product((condition_goals, boundary_goals), self._tree.all_edges):
                self._solver.allow_branches(len(self._tree.edges[edge.source]))
                # What is too tangled to test shows in the suite's score, as a surviving mutant.
                with suppress(TooTangled):
                    for goal in goals(self._solver, edge):
                        self._meet(goal)
        for test, scene in self._branch_tests:
            self._add_paraphrases(test, scene)
        tests = list(self._vetter.accepted.values())
        return Derivation(tests, {edge.id: self._causes[edge] for edge in self._wanted})

    def _paths_at(self, level: int) -> Paths:
        """Return the paths that one of the two guards allows. The search is made once."""
        if level not in self._paths:
            self._solver.allow_search()
            self._paths[level] = Paths(self._solver, self._guards[level])
        return self._paths[level]

    @cached_property
    def _effects(self) -> list[Effects | None]:
        """Ways to make a mistake visible, the surest first. None asks only for another branch."""
        guard = self._obstacles.guard
        found = [Effects(self._solver, guard, counts_reads=each) for each in (False, True)]
        for effects in found:
            effects.prepare()
        return [*found, None]

    def _cover_branches(self, paths: Paths) -> None:
        for edge in (edge for edge in paths.branches if edge in self._wanted):
            if self._steps > MAX_STEPS:
                self._causes[edge] = f"The tests already take {MAX_STEPS} steps. Split the spec."
                continue
            for path in paths.candidates(edge, self._wanted):
                self._solver.allow_branches(len(path))
                plan = Plan(steps_of(path, self._solver.assign(path, paths.guard, ordinary)))
                last_new = next(step for step in reversed(path) if step in self._wanted)
                try:
                    self._branch_tests.append(self._add(plan, "branch", last_new.name))
                    break
                except Unstageable as error:
                    self._causes[edge] = str(error)
            self._causes.setdefault(edge, _OVER_THE_LIMIT)

    def _meet(self, goal: Goal) -> None:
        """Add a test for the goal, unless the suite has one or none can be made."""
        solver = self._solver
        for effects, level in product(self._effects, range(len(self._guards))):
            options = []
            for fork in goal.forks:
                solver.allow_branches()
                states = effects.visible(fork) if effects else fork.states
                options.append((fork, solver.sets.both(states, self._guards[level](fork.right))))
            if any(self._is_tested(fork, states) for fork, states in options):
                return
            for fork, states in options:
                if states and self._add_for(goal, self._plans(level, effects, fork, states)):
                    return

    def _is_tested(self, fork: Fork, states: States) -> bool:
        taken_with = self._values_at[fork.right] if states else []
        return any(self._solver.includes(states, values) for values in taken_with)

    def _plans(
        self, level: int, effects: Effects | None, fork: Fork, states: States
    ) -> Iterator[Plan]:
        if self._steps <= MAX_STEPS:
            self._solver.allow_branches(len(self._tree.order))
            yield from plans_for(self._solver, self._paths_at(level), effects, fork, states)

    def _add_for(self, goal: Goal, plans: Iterator[Plan]) -> bool:
        """Add a test from the first plan that can be staged. Returns False if none can."""
        for plan in plans:
            with suppress(Unstageable):
                if _situation(stage_plan(self._tree, plan).as_test()) not in self._situations:
                    self._add(plan, goal.kind, f"{goal.edge.name}-{goal.kind}", goal.about)
                return True
        return False

    def _add(self, plan: Plan, kind: Kind, name: str, about: str = "") -> tuple[PromptTest, Scene]:
        """Turn a plan into a test, and note what it covers. Raises Unstageable if it cannot."""
        tree, path = self._tree, plan.path
        self._steps += len(path)
        scene = stage_plan(tree, plan)
        nodes = [tree.start, *(edge.target for edge in path)]
        places = {*nodes, *(edge.name for edge in path)}
        policies = [p for p, at in tree.spec.overlay.policies.items() if places.intersection(at)]
        cites = [*dict.fromkeys(edge.id for edge in path), f"node:{nodes[-1]}"]
        if len(nodes) > _NODES_SHOWN:
            nodes = [*nodes[: _NODES_SHOWN - 2], "...", nodes[-1]]
        parts = scene.as_test()
        test = self._admit(
            name,
            kind,
            about=about or " > ".join(nodes),
            cites=[*cites, *(f"policy:{policy}" for policy in policies)],
            varies=self._by_path.get(tuple(path)) if kind == "boundary" else None,
            **parts,
        )
        self._situations.add(_situation(parts))
        self._by_path.setdefault(tuple(path), test.id)
        for step in plan.steps:
            self._values_at[step.edge].append(ChainMap(step.values, scene.steady_values))
            self._wanted.pop(step.edge, None)
        return test, scene

    def _admit(self, name: str, kind: Kind, **parts: Any) -> PromptTest:
        """Accept a test under an unused id. Raises Unstageable if it is not a sound test."""
        head = {"id": self._unused_id(name), "kind": kind, "hidden": kind in HIDDEN_KINDS}
        try:
            test = PromptTest.model_validate(head | parts)
        except ValidationError as error:
            fault = error.errors()[0]
            raise Unstageable(f"Its test is not valid: {fault['loc']}: {fault['msg']}.") from None
        if rejections := self._vetter.review(test):
            raise Unstageable(f"Its test is rejected. {rejections[0].reason}")
        if failure := self._player.why_failed(test):
            raise Unstageable(f"An agent that follows the tree would fail its test: {failure}.")
        self._vetter.accept(test)
        return test

    def _unused_id(self, name: str) -> str:
        first = candidate = re.sub(r"[^\w.#+-]|^\W", "_", name)[-180:]
        number = 1
        while candidate in self._vetter.accepted:
            number += 1
            candidate = f"{first}-{number}"
        return candidate

    def _add_paraphrases(self, base: PromptTest, scene: Scene) -> None:
        for wording in range(1, scene.wording_count):
            self._steps += len(base.cites)
            if self._steps > MAX_STEPS:
                return
            parts = {"varies": base.id, "cites": base.cites}
            with suppress(Unstageable):  # the branch has its test, so this one can be spared
                name = f"{base.id}-paraphrase-{wording}"
                self._admit(name, "paraphrase", **parts, **scene.as_test(wording))


def _situation(parts: Mapping[str, Any]) -> str:
    """Return a key that is equal for two tests that look the same to an agent."""
    return json.dumps([[turn["say"] for turn in parts["user"]], parts["mocks"]], default=repr)
