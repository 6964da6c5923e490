"""Choosing the trials to make. There are always more than there is time for."""

import ast
import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from failfirst.judge.outcomes import file_of
from failfirst.languages.python.behaviour.messages import (
    Input,
    Parameter,
    Step,
    number_of,
    parameter_of,
)
from failfirst.languages.python.behaviour.mismatches import ComparedTrial
from failfirst.languages.python.behaviour.probe_runs import Trial
from failfirst.languages.python.behaviour.rewriting import is_check
from failfirst.languages.python.behaviour.subject import Subject
from failfirst.languages.python.behaviour.variations import (
    Origin,
    Variation,
    variations_of_literal,
    variations_of_object,
    variations_of_type,
)
from failfirst.languages.python.syntax import called_name

_SECONDS_TO_FORK = 0.006
_STATEMENTS_IN_A_TRIAL = 6
_MAX_CONSTANTS = 12
_MAX_BORROWED = 25
_VALUES_OF_AN_INPUT = 30
_UNKNOWN_TYPE = "Unknown[Any]"
"""For a value in typed code whose parameter is unknown: only its items may change type."""


@dataclass(frozen=True)
class Slot:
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
    """Equal for inputs that may stand in for each other, as the same parameter of a function.
    Where the parameter is known, its name comes last."""
    marks: frozenset[int]
    """Those that the step, or one that follows it, reaches unchanged."""
    seconds: float
    """How long a trial is expected to take."""


@dataclass(frozen=True)
class Candidate:
    slots: tuple[Slot, ...]
    sources: tuple[str, ...]

    @property
    def trial(self) -> Trial:
        pairs = sorted(
            zip(self.slots, self.sources, strict=True), key=lambda pair: pair[0].position
        )
        return Trial(self.slots[0].test, tuple((slot.key, source) for slot, source in pairs))

    @property
    def seconds(self) -> float:
        return self.slots[0].seconds


def single_changes(surveyed: Sequence[ComparedTrial], subject: Subject) -> list[Candidate]:
    """Return trials that change one input each, the most promising first.

    Inputs take turns, and so do the different ways through the changed code.
    """
    slots = list(_distinct_slots(surveyed, subject))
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
            variations = _variations(slot, borrowed, subject, shuffler)
            counts = Counter(variation.origin for variation in variations)
            for variation in variations:
                weight = shuffler.random() * counts[variation.origin] / variation.origin.value
                weighted.append((weight, Candidate((slot,), (variation.source,))))
        weighted.sort(key=lambda pair: pair[0])
        reaches_a_change = any(mark.is_change for mark in subject.marks(marks))
        crowd = places_with_marks[marks] ** 0.5 * (1 if reaches_a_change else 3)
        for turn, (_, candidate) in enumerate(weighted):
            # Each place gets about the same time, less if it has to share it with a crowd.
            seconds_used = (turn + shuffler.random()) * candidate.seconds
            ranked.append((seconds_used * crowd, candidate))
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])]


def double_changes(promising: Sequence[Candidate], singles: Sequence[Candidate]) -> list[Candidate]:
    """Add to each promising trial a change to another input of its step. They take turns."""
    by_step = defaultdict(list)
    for single in singles:
        by_step[single.slots[0].test, single.slots[0].step].append(single)
    columns = []
    for first in promising:
        slot = first.slots[0]
        others = (each for each in by_step[slot.test, slot.step] if each.slots[0].key != slot.key)
        pairs = (
            Candidate(first.slots + each.slots, first.sources + each.sources) for each in others
        )
        columns.append(list(itertools.islice(pairs, 100)))
    return [each for row in itertools.zip_longest(*columns) for each in row if each]


def _variations(
    slot: Slot, borrowed: Collection[str], subject: Subject, shuffler: random.Random
) -> list[Variation]:
    """`borrowed` is what other tests give for the same parameter."""
    if slot.kind == "keyword":
        return [Variation(slot.text)]
    if slot.kind == "literal":
        constants, nearby = (
            shuffler.sample(list(each), min(len(each), _MAX_CONSTANTS))
            for each in (subject.changed.constants, subject.changed.nearby_constants)
        )
        found = variations_of_literal(slot.text, constants, nearby)
    else:
        found = variations_of_object(slot.kind)
    if slot.family[-1] in subject.changed.names_of_many_types:
        found += variations_of_type()
    found = [variation for variation in found if variation.suits(slot.annotation)]
    if "*" in slot.key:  # Python itself makes the tuple or the dict
        return [variation for variation in found if variation.new_type is None]
    # The text of an object is code only in a test, and there only if the names in it exist.
    if slot.kind == "literal" or subject.node(slot.key):
        found += [Variation(text, origin=Origin.OTHER_TESTS) for text in borrowed]
    return found


def _distinct_slots(surveyed: Sequence[ComparedTrial], subject: Subject) -> Iterator[Slot]:
    """Yield the inputs of the steps that lead to marks. Equal calls count once."""
    seen = set()
    for compared in surveyed:
        steps = [new for _, new in compared.pairs.values()]
        for index, step in enumerate(steps):
            following = _steps_of_a_trial(steps[index:], subject)
            marks = frozenset(mark for each in following for mark in each.marks)
            if subject.function(step.key):
                call = number_of(step.key), repr(step.given)
            else:
                call = number_of(step.key), repr((step.given, step.names, step.inputs[:1]))
            if not marks or call in seen:
                continue
            seen.add(call)
            seconds = _SECONDS_TO_FORK + sum(each.seconds for each in following)
            old = compared.pairs[step.key][0]
            for position, (each, annotation, family) in enumerate(_inputs(old, step, subject)):
                if each.kind != "code":
                    yield Slot(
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


def _steps_of_a_trial(steps: Sequence[Step], subject: Subject) -> Sequence[Step]:
    """Return the steps that a trial of the first one would take."""
    node = subject.node(steps[0].key)
    if node is None or is_check(node):
        return steps[:1]
    return [step for step in steps if subject.node(step.key)][:_STATEMENTS_IN_A_TRIAL]


def _inputs(
    old: Step, new: Step, subject: Subject
) -> Iterator[tuple[Input, str, tuple[object, ...]]]:
    """Yield each input that both trees have, with its annotation and its family."""
    if function := subject.function(new.key):
        for each in new.inputs[1 if function.is_method else 0 :]:
            name = parameter_of(each.key)
            if name in old.given and not name.lstrip("*").startswith("_"):
                annotation = function.annotation(name)
                if "*" in name and annotation:
                    annotation = f"tuple[{annotation}]"
                yield each, annotation, (function.name, name)
        return
    is_typed = any(function.is_annotated for function in subject.watched)
    signatures = {subject.node(each.key): each.parameters for each in new.inputs}
    old_parameters = {each.key: {p.name for p in each.parameters} for each in old.inputs}
    for each in new.inputs:
        node = subject.node(each.key)
        if node is None or node in subject.tests.private:
            continue
        if each.kind == "callee":
            yield from _options(each, old_parameters.get(each.key, set()), node, subject)
            yield from _borrowed_keywords(each, node, subject)
            continue
        call, parameter = _parameter_for(node, signatures, subject)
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
    callee: Input, old_names: Collection[str], node: ast.AST, subject: Subject
) -> Iterator[tuple[Input, str, tuple[object, ...]]]:
    """Yield the parameters that the test leaves at their defaults."""
    call = subject.tests.parents[node]
    if not isinstance(call, ast.Call):
        return
    given = _given_parameters(callee, call)
    for each in callee.parameters:
        can_be_added = "KEYWORD" in each.kind and each.name in old_names and each.name not in given
        if can_be_added and each.default and each.name.isidentifier() and each.name[0] != "_":
            option = Input(key=f"{callee.key}:{each.name}", kind="literal", text=each.default)
            yield option, each.annotation, (ast.unparse(node).rpartition(".")[2], each.name)


def _borrowed_keywords(
    callee: Input, node: ast.AST, subject: Subject
) -> Iterator[tuple[Input, str, tuple[object, ...]]]:
    """Yield the keyword arguments that other calls in the test files give to a function of this
    name. A signature such as `(text, **options)` says nothing about those."""
    call = subject.tests.parents[node]
    if not isinstance(call, ast.Call):
        return
    given = _given_parameters(callee, call)
    for name, source in list(subject.tests.keywords[called_name(call)])[:_MAX_BORROWED]:
        if name not in given:
            yield Input(key=f"{callee.key}:{name}", kind="keyword", text=source), "", ()


def _given_parameters(callee: Input, call: ast.Call) -> set[str | None]:
    positional = [each.name for each in callee.parameters if "POSITIONAL_O" in each.kind]
    return {*positional[: len(call.args)], *(keyword.arg for keyword in call.keywords)}


def _parameter_for(
    argument: ast.AST, signatures: dict[ast.AST | None, list[Parameter]], subject: Subject
) -> tuple[ast.Call | None, Parameter | None]:
    """Return the call that an expression is an argument of, and the parameter that takes it."""
    parents = subject.tests.parents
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
