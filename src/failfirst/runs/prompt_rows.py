"""Turns the record of a `prompt` command into labelled rows, for the screen and the HTML report.

Each `*_rows` function yields (label, text) pairs. With `whole`, as for `failfirst show`, nothing is
shortened. `prompt_record.py` defines the terms.

In short: the spec is the file that says what an agent must do, and a suite is the tests made from
it. A model that revises the prompt sees the visible tests, and never the hidden ones.
"""

import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from failfirst.runs.prompt_record import (
    BaselineComparison,
    Compilation,
    Covered,
    Evolution,
    Mutation,
    Pinned,
    Simulation,
    SuiteSummary,
)
from failfirst.runs.wording import counted, rate

Row = tuple[str, str]
Rows = Iterator[Row]

_ITEMS_SHOWN = 8
# Each kind of test, as a person reads it. The first three are the usual short names for a minimum
# functionality test, an invariance test and a directional test.
_KINDS_IN_WORDS = {
    "mft": "basic",
    "inv": "reworded",
    "dir": "with one input changed",
    "branch": "for a branch",
    "condition": "for part of a condition",
    "boundary": "at a boundary",
    "paraphrase": "paraphrased",
    "metamorphic": "with other tool results",
}
_SOURCES_IN_WORDS = {"yours": "yours", "derived": "from the spec", "model": "by the model"}
# What became of a fault that `prompt mutate` tried to plant in the prompt, by its stored status.
MUTANT_LABELS = {
    "killed": "Caught",
    "survived": "Not caught",
    "not_activated": "Could not plant",
    "invalid_probe": "Could not try",
}


def join_items(items: Sequence[str], whole: bool = False, separator: str = ", ") -> str:
    """Join the first few items and count the rest, or with `whole` join them all."""
    if whole or len(items) <= _ITEMS_SHOWN:
        return separator.join(items) or "none"
    return separator.join([*items[:_ITEMS_SHOWN], f"and {len(items) - _ITEMS_SHOWN} more"])


def suite_rows(suite: SuiteSummary, whole: bool) -> Rows:
    """Describe the suite that `prompt tests` made: its size, its coverage and what was left out."""
    yield "Visible tests", _count_by_kind(suite.visible)
    hidden = _count_by_kind(suite.hidden)
    if suite.hidden:
        hidden += ", never shown to a model that revises the prompt"
    yield "Hidden tests", hidden
    clauses = [*suite.policies.covered, *suite.policies.missing]
    has_only_rules = any(clause.startswith("rule:") for clause in clauses)
    if not has_only_rules:
        yield "Tree branches", _coverage(suite.branches, whole)
    if suite.simulation:
        yield from _simulation_rows(suite.simulation, whole)
    yield "Rules" if has_only_rules else "Policies", _coverage(suite.policies, whole)
    # The user's own come first: those are the ones to act on.
    rejected = sorted(suite.rejected, key=lambda each: each.source != "yours")
    if rejected:
        lines = [
            f"{each.id} ({_SOURCES_IN_WORDS[each.source]}): {each.reason}" for each in rejected
        ]
        yield "Rejected tests", join_items(lines, whole, "\n")


def _simulation_rows(simulation: Simulation, whole: bool) -> Rows:
    """Say whether the tests pass a correct simulated agent, and which mistakes they catch."""
    tried = simulation.passed + len(simulation.failed)
    if not tried:
        advice = "Add an `overlay` to the spec."
        yield "Correct agent", f"not simulated: no test says which branches it takes. {advice}"
        return
    lines = [f"a simulated agent that follows the spec passes {simulation.passed} of {tried} tests"]
    if simulation.not_simulated:
        lines.append(f"could not be simulated: {join_items(simulation.not_simulated, whole)}")
    failures = [f"it fails {name}: {how}" for name, how in simulation.failed.items()]
    if failures:
        lines.append(join_items(failures, whole, "\n"))
    yield "Correct agent", "\n".join(lines)
    if simulation.mutants:
        counts = f"{simulation.killed} of {simulation.mutants}"
        caught = f"{counts} simulated agents with one mistake fail a test"
        if simulation.killed_by_hidden:
            caught += f" ({simulation.killed_by_hidden} only a hidden one)"
        yield "Mistakes caught", caught
    missed = []
    for survivor in simulation.survived:
        values = ", ".join(f"{name} = {json.dumps(v)}" for name, v in survivor.when.items())
        example = f"\n  it goes wrong when {_shorten(values, whole)}" if values else ""
        missed.append(f"no test fails an agent that {survivor.mistake}{example}")
    if missed:
        yield "Mistakes missed", join_items(missed, whole, "\n")
    if simulation.undecided:
        mistakes = counted(len(simulation.undecided), "mistake")
        yield "Not checked", f"{mistakes}, counted as missed: the decision tree is too large"


def pinned_rows(pinned: Sequence[Pinned], whole: bool) -> Rows:
    """Describe each test that `prompt pin` made, and how the recorded agent does on it."""
    for each in pinned:
        source = f"{each.test}, from turn {each.turn} of {each.conversation}"
        if each.recorded_failure:
            failure = _shorten(each.recorded_failure, whole)
            yield "Failing test", f"{source}\nThe recorded agent {failure}"
        else:
            yield "Must keep passing", f"{source}\nThe recorded agent passes it."


def comparison_rows(comparison: BaselineComparison, whole: bool) -> Rows:
    """Say which tests changed their outcome since the baseline."""
    statuses = [result.status for result in comparison.results]
    passed, finished = statuses.count("passed"), len(statuses) - statuses.count("unfinished")
    yield "Compared with", f"{comparison.baseline}: {passed} of {finished} pass"
    yield "Newly failing", join_items(comparison.broke, whole)
    yield "Newly passing", join_items(comparison.fixed, whole)
    if comparison.p_value < 1:  # a p-value of 1 tells the reader nothing
        odds = f"two equally good versions would differ this much with p = {comparison.p_value:g}"
        yield "Is it chance?", f"{odds} (McNemar's exact test)"
    if comparison.not_compared:
        tests = join_items(comparison.not_compared, whole)
        yield "Not compared", f"new, edited or unfinished: {tests}"


def compilation_rows(compilation: Compilation, whole: bool) -> Rows:
    """Describe each round of `compile`, what it changed, and why any test still fails."""
    lines = []
    for each in compilation.rounds:
        if each.number == 0:
            lines.append(f"start: {each.passed} pass")
        else:
            outcome = "changes kept" if each.kept else "no better, so changes undone"
            lines.append(f"round {each.number}: {each.passed} pass, {outcome}")
        if whole or each.kept:
            lines += [f"   {_shorten(change, whole)}" for change in each.changes]
    if lines:
        yield "Progress", "\n".join(lines)
    sizes = f"{compilation.seed_size:,} at the start; the limit is {compilation.max_size:,}"
    yield "Prompt size", f"{compilation.size:,} characters ({sizes})"
    if compilation.rejected_revisions:
        yield "Refused edits", _refused_edits(compilation)
    if dropped := [_shorten(sentence, whole) for sentence in compilation.dropped_sentences]:
        heading = f"{len(dropped)} of your prompt's sentences were reworded or removed:\n"
        yield "Changed text", heading + join_items(dropped, whole, "\n")
    for conflict in compilation.conflicts:
        detail = conflict.detail
        if conflict.kind == "claimed":
            detail = f"The model says that no prompt can pass these: {detail}"
        clauses = [f"  {name}: {_shorten(text, whole)}" for name, text in conflict.clauses.items()]
        yield "Still failing", "\n".join([join_items(conflict.tests, whole), detail, *clauses])


def _refused_edits(compilation: Compilation) -> str:
    """Count the model's revisions that were refused before being tested, by reason."""
    dropping = compilation.rejected_for_dropping
    others = compilation.rejected_revisions - dropping
    parts = []
    if dropping:
        parts.append(f"{counted(dropping, 'revision')} removed unrelated instructions")
    if others:
        parts.append(f"{counted(others, 'revision')} copied from a test or grew too long")
    return "; ".join(parts)


def mutation_rows(mutation: Mutation) -> Rows:
    """Give the share of planted faults that the tests caught, and then each fault's outcome."""
    if mutation.score:
        yield "Planted faults", rate(mutation.score, "caught")
    for mutant in mutation.mutants:
        by_test = f", by the test {mutant.killed_by}" if mutant.killed_by else ""
        text = f"{mutant.id}{by_test}. {mutant.detail}"
        if mutant.missing_test:
            text += f"\nThis test would catch it:\n{mutant.missing_test}"
        yield MUTANT_LABELS[mutant.status], text


def evolution_rows(evolution: Evolution, whole: bool) -> Rows:
    """Say what changed in the spec, and how the new prompt does on the old spec's tests."""
    changes = [_shorten(change, whole) for change in evolution.changes]
    yield "Spec changes", join_items(changes, whole, "\n")
    kept, retired = len(evolution.kept), len(evolution.retired)
    yield "Old tests", f"{kept} still apply under the new spec, and {retired} do not"
    if evolution.retired:
        lines = [f"{name}: {_shorten(why, whole)}" for name, why in evolution.retired.items()]
        yield "No longer apply", join_items(lines, whole, "\n")
    if evolution.safety:
        lines = [rate(evolution.safety, "pass")]
        if evolution.unseen_safety and evolution.also_visible:
            seen = f"without the {len(evolution.also_visible)} that the model saw as new tests too"
            lines.append(f"{seen}: {rate(evolution.unseen_safety, 'pass')}")
        yield "Still apply", "\n".join(lines)
    regressions = [result for result in evolution.results if result.id in evolution.regressions]
    if regressions:
        lines = [f"{result.id}: {result.failures[0]}" for result in regressions]
        yield "Newly failing", join_items(lines, whole, "\n")


def _count_by_kind(kinds: Mapping[str, int]) -> str:
    """Return, for example, "9 (6 basic, 3 reworded)"."""
    if not kinds:
        return "none"
    parts = [f"{count} {_KINDS_IN_WORDS.get(kind, kind)}" for kind, count in kinds.items()]
    return f"{sum(kinds.values())} ({', '.join(parts)})"


def _coverage(coverage: Covered, whole: bool) -> str:
    """Say how many branches, policies or rules have a test, and name those that have none."""
    total = len(coverage.covered) + len(coverage.missing)
    counts = f"{len(coverage.covered)} of {total} have a test"
    if coverage.missing:
        return f"{counts}; no test for {join_items(coverage.missing, whole)}"
    return counts


def _shorten(text: str, whole: bool) -> str:
    """Cut a long text at the end of a word, unless `whole` is set."""
    return text if whole else textwrap.shorten(text, 160, placeholder=" ...")
