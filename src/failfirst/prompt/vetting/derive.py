"""Derive tests from a spec's decision tree and its overlay, without a model.

The overlay is the part of the spec that says how each variable gets its value. Tests are made in
three steps:

- Find a few paths that together take every branch, and make a `branch` test of each.
- Add a test for each comparison and each numeric boundary that those leave untested; see `goals`.
- Repeat each `branch` test in the overlay's other wordings, as `paraphrase` tests.

A test is kept only if the validator accepts it, and a simulated agent that follows the tree passes
it.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. An edge is a
branch. A state is one value for each variable. A plan is a path with the values that send an agent
along it. Hidden tests are kept from the model that revises the agent's prompt.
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

from failfirst.prompt.simulating.conversation import Simulator
from failfirst.prompt.spec.diagrams import States, TooComplex
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.overlay import Value
from failfirst.prompt.spec.paths import PathFinder
from failfirst.prompt.spec.solver import Solver, typical_first
from failfirst.prompt.spec.tree import DecisionTree, Edge
from failfirst.prompt.suite.from_spec import suite_setup
from failfirst.prompt.suite.model import HIDDEN_KINDS, Kind, PromptTest
from failfirst.prompt.vetting.effects import EffectFinder
from failfirst.prompt.vetting.goals import CoverageGoal, Divergence, boundary_goals, condition_goals
from failfirst.prompt.vetting.planning import PathPlan, plans_for, steps_of
from failfirst.prompt.vetting.scenario import Scenario, UntestablePath, build_scenario
from failfirst.prompt.vetting.testable import BranchTestability
from failfirst.prompt.vetting.validator import SuiteValidator

MAX_STEPS = 25_000
"""The most branches that all the tests may take in total. A bigger file could not be read."""
_UNDECIDED = "Undecided: the tree is too complex to find a path through it. Split the spec."
_OVER_THE_LIMIT = (
    "Every path through it exceeds max_tool_calls_per_turn. Raise that, or drop a call."
)
_NODES_SHOWN = 12


@dataclass(frozen=True)
class Derivation:
    """The derived tests, and the branches for which none could be made."""

    tests: list[PromptTest] = field(default_factory=list)
    """Visible `branch` and `condition` tests, then hidden `paraphrase` and `boundary` tests."""
    skipped: dict[str, str] = field(default_factory=dict)
    """For each branch that has no test, such as `branch:N2#1`, the cause and the next step."""


def derive_tests(spec: Spec) -> Derivation:
    """Derive a spec's tests. It must have no lint errors. The same spec gives the same tests."""
    return _Deriver(DecisionTree(spec)).derive()


class _Deriver:
    """Builds up the tests of one tree, and tracks what they cover so far."""

    def __init__(self, tree: DecisionTree) -> None:
        self._tree, self._solver = tree, Solver(tree)
        self._testable, self._validator = BranchTestability(self._solver), SuiteValidator(tree.spec)
        self._simulator = Simulator(tree, suite_setup(tree.spec))
        # A guard gives the states in which a test may take a branch. The first avoids values for
        # which two branches are true, since the spec is unclear there. The second is the fallback.
        self._guards = (self._testable.unambiguous_guard, self._testable.guard)
        self._paths: dict[int, PathFinder] = {}
        self._uncovered = dict.fromkeys(tree.all_edges)
        """The branches that no test takes yet. A dict is used as an ordered set."""
        self._skip_reasons: dict[Edge, str] = {}
        self._branch_tests: list[tuple[PromptTest, Scenario]] = []
        self._by_path: dict[tuple[Edge, ...], str] = {}
        self._values_at: dict[Edge, list[Mapping[str, Value]]] = defaultdict(list)
        """For each branch, the values with which the tests so far take it."""
        self._situations: set[str] = set()
        """The user's words and the mocks of each test so far, to avoid duplicates."""
        self._steps = 0

    def derive(self) -> Derivation:
        """Run the three steps, and return the tests."""
        try:
            for guard_index in range(len(self._guards)):
                if self._uncovered:
                    self._cover_branches(self._paths_for(guard_index))
            self._skip_reasons = self._testable.skip_reasons(self._uncovered) | self._skip_reasons
        except TooComplex:
            self._skip_reasons = dict.fromkeys(self._uncovered, _UNDECIDED) | self._skip_reasons
        if self._branch_tests:
            for goals, edge in product((condition_goals, boundary_goals), self._tree.all_edges):
                self._solver.budget_for_branches(len(self._tree.edges[edge.source]))
                # A goal that is too complex is skipped. The suite's mutation score shows the gap.
                with suppress(TooComplex):
                    for goal in goals(self._solver, edge):
                        self._cover_goal(goal)
        for test, scenario in self._branch_tests:
            self._add_paraphrases(test, scenario)
        tests = list(self._validator.accepted.values())
        return Derivation(tests, {edge.id: self._skip_reasons[edge] for edge in self._uncovered})

    def _paths_for(self, guard_index: int) -> PathFinder:
        """Return the path finder for one of the two guards. Each is built only once."""
        if guard_index not in self._paths:
            self._solver.budget_for_search()
            self._paths[guard_index] = PathFinder(self._solver, self._guards[guard_index])
        return self._paths[guard_index]

    @cached_property
    def _effects(self) -> list[EffectFinder | None]:
        """How a test could notice that an agent took a wrong branch, the most reliable way first.

        The first finder wants the wrong branch to lead to another answer, or to another call that
        changes something. The second also accepts another read-only call. The last item, None,
        asks for no visible result at all.
        """
        guard = self._testable.guard
        found = [EffectFinder(self._solver, guard, counts_reads=each) for each in (False, True)]
        for effects in found:
            effects.prepare()
        return [*found, None]

    def _cover_branches(self, paths: PathFinder) -> None:
        """Add a `branch` test for each branch that has none yet, or note why it cannot have one."""
        for edge in (edge for edge in paths.branches if edge in self._uncovered):
            if self._steps > MAX_STEPS:
                self._skip_reasons[edge] = (
                    f"The tests already take {MAX_STEPS} steps. Split the spec."
                )
                continue
            for path in paths.candidates(edge, self._uncovered):
                self._solver.budget_for_branches(len(path))
                plan = PathPlan(
                    steps_of(path, self._solver.values_along(path, paths.guard, typical_first))
                )
                last_new = next(step for step in reversed(path) if step in self._uncovered)
                try:
                    self._branch_tests.append(self._add(plan, "branch", last_new.name))
                    break
                except UntestablePath as error:
                    self._skip_reasons[edge] = str(error)
            self._skip_reasons.setdefault(edge, _OVER_THE_LIMIT)

    def _cover_goal(self, goal: CoverageGoal) -> None:
        """Add a test for the goal, unless the suite has one or none can be made.

        A goal is one mistake that an agent could make, such as reading `days > 14` as `days >= 14`.
        A divergence is a set of states in which that mistake leads down another branch than the
        correct (`right`) one. This looks for such a state that a test can set up, and prefers one
        in which the mistake has a visible result.
        """
        solver = self._solver
        for effects, guard_index in product(self._effects, range(len(self._guards))):
            options = []
            for divergence in goal.divergences:
                solver.budget_for_branches()
                states = effects.visible(divergence) if effects else divergence.states
                options.append(
                    (
                        divergence,
                        solver.sets.intersect(states, self._guards[guard_index](divergence.right)),
                    )
                )
            if any(self._is_tested(divergence, states) for divergence, states in options):
                return
            for divergence, states in options:
                if not states:
                    continue
                if self._add_for(goal, self._plans(guard_index, effects, divergence, states)):
                    return

    def _is_tested(self, divergence: Divergence, states: States) -> bool:
        """Return True if an existing test takes the right branch in one of these states."""
        taken_with = self._values_at[divergence.right] if states else []
        return any(self._solver.includes(states, values) for values in taken_with)

    def _plans(
        self, guard_index: int, effects: EffectFinder | None, divergence: Divergence, states: States
    ) -> Iterator[PathPlan]:
        """Yield plans that take the right branch in these states, unless MAX_STEPS is used up."""
        if self._steps <= MAX_STEPS:
            self._solver.budget_for_branches(len(self._tree.order))
            yield from plans_for(
                self._solver, self._paths_for(guard_index), effects, divergence, states
            )

    def _add_for(self, goal: CoverageGoal, plans: Iterator[PathPlan]) -> bool:
        """Add a test from the first plan that can be made into one. Returns False if none can.

        If an identical test exists already, nothing is added and the goal counts as met.
        """
        for plan in plans:
            with suppress(UntestablePath):
                parts = build_scenario(self._tree, plan).as_test()
                if _situation_key(parts) not in self._situations:
                    self._add(plan, goal.kind, f"{goal.edge.name}-{goal.kind}", goal.about)
                return True
        return False

    def _add(
        self, plan: PathPlan, kind: Kind, name: str, about: str = ""
    ) -> tuple[PromptTest, Scenario]:
        """Turn a plan into a test, and note what it covers. Raises UntestablePath if it cannot."""
        tree, path = self._tree, plan.path
        self._steps += len(path)
        scenario = build_scenario(tree, plan)
        nodes = [tree.start, *(edge.target for edge in path)]
        places = {*nodes, *(edge.name for edge in path)}
        policies = [p for p, at in tree.spec.overlay.policies.items() if places.intersection(at)]
        cites = [*dict.fromkeys(edge.id for edge in path), f"node:{nodes[-1]}"]
        if len(nodes) > _NODES_SHOWN:
            nodes = [*nodes[: _NODES_SHOWN - 2], "...", nodes[-1]]
        parts = scenario.as_test()
        test = self._admit(
            name,
            kind,
            about=about or " > ".join(nodes),
            cites=[*cites, *(f"policy:{policy}" for policy in policies)],
            varies=self._by_path.get(tuple(path)) if kind == "boundary" else None,
            **parts,
        )
        self._situations.add(_situation_key(parts))
        self._by_path.setdefault(tuple(path), test.id)
        for step in plan.steps:
            self._values_at[step.edge].append(ChainMap(step.values, scenario.constant_values))
            self._uncovered.pop(step.edge, None)
        return test, scenario

    def _admit(self, name: str, kind: Kind, **parts: Any) -> PromptTest:
        """Check a test and accept it under an unused id. Raises UntestablePath if it is unsound."""
        head = {"id": self._unused_id(name), "kind": kind, "hidden": kind in HIDDEN_KINDS}
        try:
            test = PromptTest.model_validate(head | parts)
        except ValidationError as error:
            fault = error.errors()[0]
            raise UntestablePath(
                f"Its test is not valid: {fault['loc']}: {fault['msg']}."
            ) from None
        if rejections := self._validator.review(test):
            raise UntestablePath(f"Its test is rejected. {rejections[0].reason}")
        if failure := self._simulator.why_failed(test):
            raise UntestablePath(f"An agent that follows the tree would fail its test: {failure}.")
        self._validator.accept(test)
        return test

    def _unused_id(self, name: str) -> str:
        """Turn a name into a valid test id, with a number added if that id is taken."""
        first = candidate = re.sub(r"[^\w.#+-]|^\W", "_", name)[-180:]
        number = 1
        while candidate in self._validator.accepted:
            number += 1
            candidate = f"{first}-{number}"
        return candidate

    def _add_paraphrases(self, base: PromptTest, scenario: Scenario) -> None:
        """Add a hidden copy of the test for each further wording that the overlay gives."""
        for wording in range(1, scenario.wording_count):
            self._steps += len(base.cites)
            if self._steps > MAX_STEPS:
                return
            parts = {"varies": base.id, "cites": base.cites}
            with suppress(UntestablePath):  # the branch has its test, so this one can be spared
                name = f"{base.id}-paraphrase-{wording}"
                self._admit(name, "paraphrase", **parts, **scenario.as_test(wording))


def _situation_key(parts: Mapping[str, Any]) -> str:
    """Return a key that is equal for two tests that look the same to an agent."""
    return json.dumps([[turn["say"] for turn in parts["user"]], parts["mocks"]], default=repr)
