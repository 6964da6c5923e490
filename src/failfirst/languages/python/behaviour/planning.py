"""Choosing which inputs of the tests to change, and to what, in search of changed behaviour.

A *trial* is a test with one or two inputs changed, which is run without and with the patch. There
are always more possible trials than there is time for, so they are ranked. A *step* is one
statement of a test or one call of the source, a *slot* is one input of a step, and a *variation* is
another value for it. A *mark* is a place in the changed code.
"""

import ast
import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from failfirst.judge.outcomes import file_of
from failfirst.languages.python.behaviour.messages import (
    CalleeParameter,
    Input,
    ReportedStep,
    number_of,
    parameter_of,
)
from failfirst.languages.python.behaviour.mismatches import ComparedTrial
from failfirst.languages.python.behaviour.numbered_code import NumberedCode
from failfirst.languages.python.behaviour.probe_runs import BehaviourTrial
from failfirst.languages.python.behaviour.rewriting import is_check
from failfirst.languages.python.behaviour.variations import (
    Variation,
    VariationOrigin,
    variations_of_literal,
    variations_of_object,
    variations_of_type,
)
from failfirst.languages.python.running.probe.behaviour import STATEMENTS_IN_A_TRIAL
from failfirst.languages.python.syntax import called_name

# The fixed cost of a trial, which runs in a forked process.
_SECONDS_TO_FORK = 0.006
_MAX_CONSTANTS = 12
# How many values to take from other tests for one input.
_MAX_BORROWED = 25
# How many slots to vary at one place in the code, which tests may reach with many values.
_VALUES_OF_AN_INPUT = 30
_UNKNOWN_TYPE = "Unknown[Any]"
"""For a value in typed code whose parameter is unknown: only its items may change type."""


@dataclass(frozen=True)
class InputSlot:
    """One input of one step of a test."""

    test: str
    step: str
    key: str
    position: int
    """Among the step's inputs, in the order that they are met."""
    kind: str
    text: str
    annotation: str
    family: tuple[object, ...]
    """Equal for inputs whose values can be swapped, such as those for one parameter of one
    function. Where the parameter is known, its name comes last."""
    marks: frozenset[int]
    """The marks that the step, or one that follows it, reaches when nothing is varied."""
    seconds: float
    """How long a trial is expected to take."""


@dataclass(frozen=True)
class PlannedTrial:
    """A trial that could be made: the inputs to change, and the source of each new value."""

    slots: tuple[InputSlot, ...]
    sources: tuple[str, ...]

    @property
    def trial(self) -> BehaviourTrial:
        """The trial in the form that the probe is given."""
        pairs = sorted(
            zip(self.slots, self.sources, strict=True), key=lambda pair: pair[0].position
        )
        return BehaviourTrial(
            self.slots[0].test, tuple((slot.key, source) for slot, source in pairs)
        )

    @property
    def seconds(self) -> float:
        """How long the trial is expected to take."""
        return self.slots[0].seconds


def single_changes(
    unchanged_runs: Sequence[ComparedTrial], numbered: NumberedCode
) -> list[PlannedTrial]:
    """Return trials that change one input each, the most promising first.

    `unchanged_runs` are the tests as they ran with no changes. The order alternates between inputs,
    and between the different paths through the changed code.
    """
    slots = list(_distinct_slots(unchanged_runs, numbered))
    texts: defaultdict[object, dict[str, None]] = defaultdict(dict)
    by_place = defaultdict(list)
    for slot in slots:
        texts[slot.family, slot.kind][slot.text] = None
        by_place[number_of(slot.key), parameter_of(slot.key), slot.marks].append(slot)
    places_with_marks = Counter(marks for _, _, marks in by_place)
    shuffler = random.Random(0)
    ranked = []
    for (_, _, marks), same_place in by_place.items():
        weighted = []
        for slot in same_place[:_VALUES_OF_AN_INPUT]:
            others = [text for text in texts[slot.family, slot.kind] if text != slot.text]
            borrowed = shuffler.sample(others, min(len(others), _MAX_BORROWED))
            variations = _variations(slot, borrowed, numbered, shuffler)
            counts = Counter(variation.origin for variation in variations)
            for variation in variations:
                weight = shuffler.random() * counts[variation.origin] / variation.origin.value
                weighted.append((weight, PlannedTrial((slot,), (variation.source,))))
        weighted.sort(key=lambda pair: pair[0])
        reaches_a_change = any(mark.is_change for mark in numbered.marks(marks))
        # A place's trials rank later if many places reach the same marks, or if none is a change.
        penalty = places_with_marks[marks] ** 0.5 * (1 if reaches_a_change else 3)
        for turn, (_, candidate) in enumerate(weighted):
            # Ranking by the time used so far gives each place about the same time.
            seconds_used = (turn + shuffler.random()) * candidate.seconds
            ranked.append((seconds_used * penalty, candidate))
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])]


def double_changes(
    promising: Sequence[PlannedTrial], singles: Sequence[PlannedTrial]
) -> list[PlannedTrial]:
    """Return trials that add a second change, in the same step, to each `promising` trial.

    The second changes come from `singles`. The order alternates between the promising trials.
    """
    by_step = defaultdict(list)
    for single in singles:
        by_step[single.slots[0].test, single.slots[0].step].append(single)
    columns = []
    for first in promising:
        slot = first.slots[0]
        others = (each for each in by_step[slot.test, slot.step] if each.slots[0].key != slot.key)
        pairs = (
            PlannedTrial(first.slots + each.slots, first.sources + each.sources) for each in others
        )
        columns.append(list(itertools.islice(pairs, 100)))
    return [each for row in itertools.zip_longest(*columns) for each in row if each]


def _variations(
    slot: InputSlot, borrowed: Collection[str], numbered: NumberedCode, shuffler: random.Random
) -> list[Variation]:
    """Return the values to try in a slot. `borrowed` are other tests' values for that parameter."""
    if slot.kind == "keyword":
        return [Variation(slot.text)]
    if slot.kind == "literal":
        constants, nearby = (
            shuffler.sample(list(each), min(len(each), _MAX_CONSTANTS))
            for each in (numbered.changed.constants, numbered.changed.nearby_constants)
        )
        found = variations_of_literal(slot.text, constants, nearby)
    else:
        found = variations_of_object(slot.kind)
    if slot.family[-1] in numbered.changed.names_of_many_types:
        found += variations_of_type()
    found = [variation for variation in found if variation.suits(slot.annotation)]
    if "*" in slot.key:  # Python itself makes the tuple or the dict
        return [variation for variation in found if variation.new_type is None]
    # The text of an object is code only in a test, and there only if the names in it exist.
    if slot.kind == "literal" or numbered.node(slot.key):
        found += [Variation(text, origin=VariationOrigin.OTHER_TESTS) for text in borrowed]
    return found


def _distinct_slots(
    unchanged_runs: Sequence[ComparedTrial], numbered: NumberedCode
) -> Iterator[InputSlot]:
    """Yield the inputs of the steps that reach changed code. Equal calls count once."""
    seen = set()
    for compared in unchanged_runs:
        steps = [new for _, new in compared.pairs.values()]
        for index, step in enumerate(steps):
            following = _steps_of_a_trial(steps[index:], numbered)
            marks = frozenset(mark for each in following for mark in each.marks)
            # `call` is equal for two steps that are at the same place with the same values.
            if numbered.function(step.key):
                call = number_of(step.key), repr(step.given)
            else:
                call = number_of(step.key), repr((step.given, step.names, step.inputs[:1]))
            if not marks or call in seen:
                continue
            seen.add(call)
            seconds = _SECONDS_TO_FORK + sum(each.seconds for each in following)
            old = compared.pairs[step.key][0]
            for position, (each, annotation, family) in enumerate(_inputs(old, step, numbered)):
                if each.kind != "code":
                    yield InputSlot(
                        compared.trial.test,
                        step.key,
                        each.key,
                        position,
                        each.kind,
                        each.text,
                        annotation,
                        (file_of(compared.trial.test) if each.kind != "literal" else "", *family),
                        marks,
                        seconds,
                    )


def _steps_of_a_trial(
    steps: Sequence[ReportedStep], numbered: NumberedCode
) -> Sequence[ReportedStep]:
    """Return the steps that a trial of the first one would take."""
    node = numbered.node(steps[0].key)
    if node is None or is_check(node):
        return steps[:1]
    return [step for step in steps if numbered.node(step.key)][:STATEMENTS_IN_A_TRIAL]


def _inputs(
    old: ReportedStep, new: ReportedStep, numbered: NumberedCode
) -> Iterator[tuple[Input, str, tuple[object, ...]]]:
    """Yield each input of a step that exists both without the patch (`old`) and with it (`new`),
    with its annotation and its family, which `InputSlot.family` explains."""
    if function := numbered.function(new.key):
        for each in new.inputs[1 if function.is_method else 0 :]:
            name = parameter_of(each.key)
            if name in old.given and not name.lstrip("*").startswith("_"):
                annotation = function.annotation(name)
                if "*" in name and annotation:
                    annotation = f"tuple[{annotation}]"
                yield each, annotation, (function.name, name)
        return
    is_typed = any(function.is_annotated for function in numbered.watched)
    signatures = {numbered.node(each.key): each.parameters for each in new.inputs}
    old_parameters = {each.key: {p.name for p in each.parameters} for each in old.inputs}
    for each in new.inputs:
        node = numbered.node(each.key)
        if node is None or node in numbered.tests.private:
            continue
        if each.kind == "callee":
            yield from _options(each, old_parameters.get(each.key, set()), node, numbered)
            yield from _borrowed_keywords(each, node, numbered)
            continue
        call, parameter = _parameter_for(node, signatures, numbered)
        annotation = parameter.annotation if parameter else ""
        if is_typed and (parameter is None or parameter.kind.startswith("VAR")):
            annotation = _UNKNOWN_TYPE
        if each.kind != "literal":
            # Until here, the text of an object is the name of its class.
            family = () if each.kind == "number" else (each.text,)
            yield each.model_copy(update={"text": ast.unparse(node)}), annotation, family
        elif call and parameter:
            yield each, annotation, (ast.unparse(call.func).rpartition(".")[2], parameter.name)
        else:
            yield each, annotation, (number_of(each.key),)


def _options(
    callee: Input, old_names: Collection[str], node: ast.AST, numbered: NumberedCode
) -> Iterator[tuple[Input, str, tuple[object, ...]]]:
    """Yield the parameters that the test leaves at their defaults."""
    call = numbered.tests.parents[node]
    if not isinstance(call, ast.Call):
        return
    given = _given_parameters(callee, call)
    for each in callee.parameters:
        can_be_added = "KEYWORD" in each.kind and each.name in old_names and each.name not in given
        if can_be_added and each.default and each.name.isidentifier() and each.name[0] != "_":
            option = Input(key=f"{callee.key}:{each.name}", kind="literal", text=each.default)
            yield option, each.annotation, (ast.unparse(node).rpartition(".")[2], each.name)


def _borrowed_keywords(
    callee: Input, node: ast.AST, numbered: NumberedCode
) -> Iterator[tuple[Input, str, tuple[object, ...]]]:
    """Yield the keyword arguments that other calls in the test files give to a function of this
    name. A signature such as `(text, **options)` says nothing about those."""
    call = numbered.tests.parents[node]
    if not isinstance(call, ast.Call):
        return
    given = _given_parameters(callee, call)
    for name, source in list(numbered.tests.keywords[called_name(call)])[:_MAX_BORROWED]:
        if name not in given:
            yield Input(key=f"{callee.key}:{name}", kind="keyword", text=source), "", ()


def _given_parameters(callee: Input, call: ast.Call) -> set[str | None]:
    """Return the names of the parameters that a call passes, by position or by keyword."""
    positional = [each.name for each in callee.parameters if "POSITIONAL_O" in each.kind]
    return {*positional[: len(call.args)], *(keyword.arg for keyword in call.keywords)}


def _parameter_for(
    argument: ast.AST,
    signatures: dict[ast.AST | None, list[CalleeParameter]],
    numbered: NumberedCode,
) -> tuple[ast.Call | None, CalleeParameter | None]:
    """Return the call that an expression is an argument of, and the parameter that takes it."""
    parents = numbered.tests.parents
    parent = parents[argument]
    call = parents[parent] if isinstance(parent, ast.keyword) else parent
    if not isinstance(call, ast.Call):
        return None, None
    parameters = signatures.get(call.func, [])
    if isinstance(parent, ast.keyword):
        return call, next((each for each in parameters if each.name == parent.arg), None)
    positional = [each for each in parameters if "POSITIONAL" in each.kind]
    position = next(index for index, each in enumerate(call.args) if each is argument)
    return call, positional[position] if position < len(positional) else None
