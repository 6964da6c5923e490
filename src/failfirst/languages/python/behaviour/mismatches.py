"""Comparing what one run of a test did without the patch (`before`) and with it (`after`).

A *trial* is a test, possibly with some inputs changed. It is reported as *steps*: its statements,
and its calls of watched functions. A step describes each value that it saw by several *aspects*,
such as its `repr` or an attribute. Each aspect or error that differs is a *mismatch*. A *minor*
one, such as a difference in rounding, is listed apart. A *mark* is a place in the changed code.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from failfirst.languages.python.behaviour.messages import ReportedStep, ReportedSteps, number_of
from failfirst.languages.python.behaviour.numbered_code import NumberedCode
from failfirst.languages.python.behaviour.probe_runs import BehaviourTrial
from failfirst.languages.python.behaviour.variations import NotALiteral, value_of
from failfirst.languages.python.running.probe.behaviour.literals import DEFAULT, VALUE
from failfirst.runs.review_record import DifferenceKind

# A call counts as hanging only if it took this many times longer than it did without the patch.
_SLOWER_TO_HANG = 20
_NUMBER = re.compile(r"-?[0-9][0-9.e+-]*")
# A float with so many digits that the last ones are rounding noise.
_FLOAT = re.compile(r"(?<![0-9])(?=[0-9.]{16})[0-9]+\.[0-9]+")
_KINDS: dict[str, DifferenceKind] = {"warnings": "warning", "stdout": "output", "stderr": "output"}


@dataclass(frozen=True)
class Mismatch:
    """One way in which one step differs."""

    step: str
    kind: DifferenceKind
    before: str
    after: str
    label: str = ""
    """Which value differs: "result", "argument NAME", "warnings", "stdout", "stderr", "check"
    (whether an assertion passes), or the number of an expression in the test. Empty if the step
    raised."""
    aspect: str = ""
    is_minor: bool = field(default=False, compare=False)

    @property
    def fingerprint(self) -> tuple[str, ...]:
        """The fields that must be equal in a repeated run, for that run to confirm this mismatch.
        If only one side raises or hangs, the other side's result is left out."""
        before = "" if self.kind in ("raises", "hangs") else self.before
        after = "" if self.kind == "accepts" else self.after
        return self.step, self.kind, self.label, self.aspect, before, after

    @property
    def where(self) -> tuple[int, str, str]:
        """The number of the statement or function, the label and the aspect."""
        return number_of(self.step), self.label, self.aspect

    @property
    def shape(self) -> tuple[str, ...]:
        """The kind, with the class of each exception."""
        sides = (self.before, self.after)
        return self.kind, *(text.partition(":")[0] for text in sides if text.startswith("raises "))

    @cached_property
    def edits(self) -> frozenset[str]:
        """The sorts of character that the result loses and gains, such as "-digit" and "+.".
        Similar inputs that meet the same change have the same edits."""
        if len(self.shape) > 1 or self.kind == "hangs":
            return frozenset()
        if _NUMBER.fullmatch(self.before) and _NUMBER.fullmatch(self.after):
            return frozenset({"-digit", "+digit"})
        old, new = Counter(self.before), Counter(self.after)
        lost = {f"-{_sort_of(character)}" for character in old - new}
        return frozenset(lost | {f"+{_sort_of(character)}" for character in new - old})


def _sort_of(character: str) -> str:
    """Return "digit", "letter", or else the character itself."""
    if character.isdigit():
        return "digit"
    return "letter" if character.isalpha() else character


@dataclass(frozen=True)
class ComparedTrial:
    """One trial, run without the patch (`before`) and with it (`after`), and how the runs
    differ."""

    trial: BehaviourTrial
    before: ReportedSteps
    after: ReportedSteps
    pairs: dict[str, tuple[ReportedStep, ReportedStep]]
    """The steps that both trees took with the same arguments, by key."""
    mismatches: list[Mismatch]

    @property
    def first_mismatches(self) -> list[Mismatch]:
        """The first mismatch in a call, and the first in a statement. Later ones may only follow
        from those."""
        mismatches = [each for each in self.mismatches if not each.is_minor] or self.mismatches
        first: dict[bool, Mismatch] = {}
        for mismatch in mismatches:
            first.setdefault(self.pairs[mismatch.step][1].is_call, mismatch)
        return list(first.values())

    def marks(self, step: str) -> list[int]:
        """Return the marks that may explain a step: its own, or else those reached before it."""
        earlier: list[int] = []
        for each in self.after.steps:
            earlier = each.marks or earlier
            if each.key == step:
                break
        return earlier or self.after.marks


def compare_trial(
    trial: BehaviourTrial, before: ReportedSteps, after: ReportedSteps, numbered: NumberedCode
) -> ComparedTrial:
    """Pair up the steps of the two runs, and return them with their mismatches."""
    old_steps = {step.key: step for step in before.steps}
    pairs = {}
    # If a function is called a different number of times in the two runs, its third call in one run
    # may not correspond to its third call in the other. Such calls are not compared.
    out_of_step = {
        number for number, times in after.times.items() if before.times.get(number) != times
    }
    for new in after.steps:
        old, number = old_steps.get(new.key), number_of(new.key)
        if old is None or not _has_the_same_arguments(old, new, numbered):
            out_of_step.add(number)
            continue
        is_private = numbered.node(new.key) in numbered.tests.private
        if not is_private and not (new.is_call and number in out_of_step):
            pairs[new.key] = old, new
    mismatches = [mismatch for old, new in pairs.values() for mismatch in _compare_step(old, new)]
    if trial.changes and any(map(_has_crashed, before.steps)):
        mismatches = [replace(mismatch, is_minor=True) for mismatch in mismatches]
    return ComparedTrial(trial, before, after, pairs, mismatches)


def _has_crashed(step: ReportedStep) -> bool:
    """Return True if the source raised something that it did not mean to, and nothing caught it.
    That shows a varied input to be of no use."""
    error = step.error
    return bool(error and step.is_outermost and error.is_in_source and not error.is_deliberate)


def _has_the_same_arguments(old: ReportedStep, new: ReportedStep, numbered: NumberedCode) -> bool:
    """Return True if two steps can be compared, because they were given the same values.

    A parameter that only the patched function has must be at its default.
    """
    function = numbered.function(new.key)
    if function is None:
        return numbered.node(new.key) is not None
    texts = {each.key: each.text for each in new.inputs}
    for name in new.given.keys() - old.given.keys():
        if texts.get(f"{new.key}:{name}") != function.default(name):
            return False
    return old.given.items() <= new.given.items()


def _compare_step(old: ReportedStep, new: ReportedStep) -> Iterator[Mismatch]:
    """Yield a mismatch for each aspect that differs, or for a difference in what is raised."""
    if old.error or new.error:
        yield from _compare_errors(old, new)
        return
    # The probe lists the effects last, but whether a check passes says the least.
    for label in sorted(old.aspects, key=lambda label: label == "check"):
        old_aspects, new_aspects = old.aspects[label], new.aspects.get(label, {})
        kind = _KINDS.get(label, "argument" if label.startswith("argument") else "value")
        for aspect, before in old_aspects.items():
            after = new_aspects.get(aspect, before)
            if after == before:
                continue
            had_nothing = before.startswith("raises ") or before == DEFAULT
            is_minor = had_nothing or is_nearly_equal(before, after)
            now_raises = after.startswith("raises ") and not is_minor
            found = Mismatch(new.key, kind, before, after, label, aspect, is_minor)
            yield replace(found, kind="raises") if now_raises else found


def _compare_errors(old: ReportedStep, new: ReportedStep) -> Iterator[Mismatch]:
    """Yield the mismatch, if any, of two steps of which at least one raised or hung."""
    before, after = old.error, new.error
    if before is None and after is not None:
        if not after.is_hang:
            yield Mismatch(new.key, "raises", _result(old), after.text)
        elif new.seconds > _SLOWER_TO_HANG * old.seconds:
            yield Mismatch(new.key, "hangs", _result(old), after.text)
    elif before is None or before.is_hang or (after and after.is_hang):
        return
    elif after is None:
        is_minor = not before.is_deliberate
        yield Mismatch(new.key, "accepts", before.text, _result(new), is_minor=is_minor)
    elif before.is_deliberate and before.text != after.text:
        yield Mismatch(new.key, "exception", before.text, after.text)
    elif before.type != after.type:
        yield Mismatch(new.key, "exception", before.text, after.text, is_minor=True)


def _result(step: ReportedStep) -> str:
    """Show what a step gave that raised nothing."""
    for label, aspects in step.aspects.items():
        if aspects and (label == "result" or label.isdecimal()):
            shown = aspects.get(f"repr({VALUE})", "")
            return shown[1:-1] if shown.startswith(("'", '"')) else aspects.get(VALUE, "")
    return "raises nothing"


def is_nearly_equal(before: str, after: str) -> bool:
    """Return True for two results that differ only in rounding, or in the order of a dict."""
    if _FLOAT.sub(_rounded, before) == _FLOAT.sub(_rounded, after):
        return True
    try:
        return _is_close(value_of(before), value_of(after))
    except NotALiteral:
        return False


def _rounded(number: re.Match[str]) -> str:
    """Return a matched number, rounded to 12 significant digits."""
    return repr(float(f"{float(number[0]):.12g}"))


def _is_close(old: Any, new: Any) -> bool:
    """Return True if two values are equal except for tiny differences in their floats."""
    if type(old) is not type(new):
        return False
    if isinstance(old, float):
        return math.isclose(old, new, rel_tol=1e-12)
    if isinstance(old, dict):
        return old.keys() == new.keys() and all(_is_close(old[key], new[key]) for key in old)
    if isinstance(old, list | tuple):
        return len(old) == len(new) and all(map(_is_close, old, new))
    return bool(old == new)
