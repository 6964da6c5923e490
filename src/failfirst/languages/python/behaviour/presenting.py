"""Turning confirmed mismatches into the short list of differences that a person reads.

A *mismatch* is one way in which a statement or a call differed without and with the patch. Many of
them have the same cause, so they are grouped by the changed line and by how they look. Each group
is shown by its clearest example.
"""

import ast
import typing
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from failfirst.judge.outcomes import without_case
from failfirst.languages.python.behaviour.functions import PatchedSource
from failfirst.languages.python.behaviour.messages import ReportedStep
from failfirst.languages.python.behaviour.mismatches import ComparedTrial, Mismatch
from failfirst.languages.python.behaviour.numbered_code import NumberedCode
from failfirst.languages.python.behaviour.reproduction import reproduction
from failfirst.languages.python.behaviour.writing import (
    CallScript,
    applied_to,
    call_text,
    direct_script,
    script_from_test,
    shown_set_up,
)
from failfirst.languages.python.running.probe.behaviour.literals import VALUE
from failfirst.runs.review_record import Difference, DifferenceKind

# The kinds of difference, in the order in which they are listed.
_KINDS = typing.get_args(DifferenceKind)
_MAX_LISTED = 20
_EXAMPLES_FOR_A_LINE = 2
# How many statements of set-up are shown before a call.
_MAX_SET_UP = 12


def differences(
    differing: Sequence[ComparedTrial],
    numbered: NumberedCode,
    source: PatchedSource,
    *,
    minor: bool,
) -> list[Difference]:
    """Return the minor differences (such as rounding) if `minor`, and otherwise all the others.

    At most a few are returned for one line of the patch: those that stand for the most calls.
    """
    groups: defaultdict[object, defaultdict[object, list[Difference]]]
    groups = defaultdict(lambda: defaultdict(list))
    for compared in differing:
        by_shape = defaultdict(list)
        for mismatch in compared.first_mismatches:
            if mismatch.is_minor == minor:
                by_shape[mismatch.shape].append(mismatch)
        # A call and the statement that makes it show one thing, so the clearer of them is kept.
        for shape, mismatches in by_shape.items():
            forms = [_difference(compared, each, numbered, source) for each in mismatches]
            clearest = min(forms, key=_reading_effort)
            groups[clearest.file, clearest.line, shape][mismatches[0].edits].append(clearest)
    return in_order([each for by_edits in groups.values() for each in _examples(by_edits)])


def _examples(by_edits: Mapping[object, list[Difference]]) -> Iterator[Difference]:
    """Yield the clearest difference of each of the largest groups. The first also stands for the
    groups that are left out."""
    largest_first = sorted(by_edits.values(), key=len, reverse=True)
    shown, rest = largest_first[:_EXAMPLES_FOR_A_LINE], largest_first[_EXAMPLES_FOR_A_LINE:]
    left_out = [each for group in rest for each in group]
    for group in shown:
        calls = {(each.call, *each.set_up) for each in (*group, *left_out)}
        yield min(group, key=_reading_effort).model_copy(update={"similar": len(calls) - 1})
        left_out = []


def in_order(found: Sequence[Difference]) -> list[Difference]:
    """Return the first few differences, with the likeliest regressions first."""
    return sorted(found, key=lambda each: (_KINDS.index(each.kind), -each.similar))[:_MAX_LISTED]


def _reading_effort(difference: Difference) -> tuple[bool, int]:
    """Return a sort key that puts first the differences that have a test, and then the shortest."""
    length = len(difference.call) + sum(map(len, difference.set_up))
    return difference.reproduction is None, length + len(difference.before) // 4


def _difference(
    compared: ComparedTrial, mismatch: Mismatch, numbered: NumberedCode, source: PatchedSource
) -> Difference:
    """Write a mismatch as a call with its two results, its set-up and a test that shows it."""
    test = numbered.tests.functions.get(without_case(compared.trial.test))
    script: CallScript | None = None
    if function := numbered.function(mismatch.step):
        step, module = compared.pairs[mismatch.step][1], source.module(function.file) or ""
        is_construction = function.node.name == "__init__" and mismatch.label == "argument self"
        script = direct_script(function, module, step)
        call = _with_aspect(call_text(function, module, step), mismatch, is_construction)
    elif test:
        script = script_from_test(compared, mismatch, test, numbered)
        call = ast.unparse(script.call)
        if mismatch.aspect and isinstance(script.call, ast.expr):
            call = ast.unparse(applied_to(mismatch.aspect, script.call))
    else:
        call = compared.trial.test
    set_up = shown_set_up(script)[-_MAX_SET_UP:] if script and script.is_from_test else []
    file, line = _cause(compared, mismatch, numbered)
    return Difference(
        kind=mismatch.kind,
        file=file,
        line=line,
        call=call,
        before=_shown(mismatch.before, compared.pairs[mismatch.step][0], mismatch),
        after=_shown(mismatch.after, compared.pairs[mismatch.step][1], mismatch),
        set_up=set_up,
        test=compared.trial.test,
        reproduction=reproduction(script, compared, mismatch, test) if script else None,
    )


def _shown(result: str, step: ReportedStep, mismatch: Mismatch) -> str:
    """Return a result for display. If it is only an object's class, add the object's `repr`."""
    quoted = step.aspects.get(mismatch.label, {}).get(f"repr({mismatch.aspect})", "")
    return f"{result} {quoted[1:-1]}" if quoted.startswith(("'", '"')) else result


def _with_aspect(call: str, mismatch: Mismatch, is_construction: bool) -> str:
    """Extend the text of a call to show the part that differs, as in `parse("a").host`."""
    if mismatch.label.startswith("argument ") and not is_construction:
        argument = mismatch.label.removeprefix("argument ").lstrip("*")
        return f"{call}; {mismatch.aspect.replace(VALUE, argument)}"
    return (mismatch.aspect or VALUE).replace(VALUE, call)


def _cause(compared: ComparedTrial, mismatch: Mismatch, numbered: NumberedCode) -> tuple[str, int]:
    """Return the file and line of the last change that the step ran, or else of the nearest."""
    reached = numbered.marks(compared.marks(mismatch.step)) or numbered.changed.marks[:1]
    mark = max(reversed(reached), key=lambda each: (each.is_change, each.cause is None))
    if mark.cause:
        return mark.cause
    if not mark.is_change:
        inside = (m for m in numbered.changed.marks if m.is_change and m.function == mark.function)
        mark = next((each for each in inside if each.file == mark.file), mark)
    return mark.file, mark.line
