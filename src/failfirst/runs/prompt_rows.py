"""The rows that each `prompt` command adds to its summary."""

import json
import textwrap
from collections.abc import Iterator, Sequence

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
from failfirst.runs.wording import rate

Row = tuple[str, str]
Rows = Iterator[Row]
_SHOWN = 8


def join_items(items: Sequence[str], whole: bool = False, separator: str = ", ") -> str:
    if whole or len(items) <= _SHOWN:
        return separator.join(items) or "none"
    return separator.join([*items[:_SHOWN], f"and {len(items) - _SHOWN} more"])


def suite_rows(suite: SuiteSummary, whole: bool) -> Rows:
    for label, kinds in (("Visible", suite.visible), ("Hidden", suite.hidden)):
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
        yield label, f"{sum(kinds.values())} ({counts})" if kinds else "none"
    clauses = [*suite.policies.covered, *suite.policies.missing]
    counts_rules = any(clause.startswith("rule:") for clause in clauses)  # the spec has no tree
    if not counts_rules:
        yield "Branches", _coverage(suite.branches, whole)
    if suite.simulation:
        yield from _simulation_rows(suite.simulation, whole)
    yield "Rules" if counts_rules else "Policies", _coverage(suite.policies, whole)
    # The user's own come first: those are the ones to act on.
    rejected = sorted(suite.rejected, key=lambda each: each.source != "yours")
    if rejected:
        lines = [f"{each.id} ({each.source}): {each.reason}" for each in rejected]
        yield "Rejected", join_items(lines, whole, "\n")


def _simulation_rows(simulation: Simulation, whole: bool) -> Rows:
    tried = simulation.passed + len(simulation.failed)
    if not tried:
        yield "Simulated", "no score: no test says which way the tree goes. Add an overlay."
        return
    lines = [f"an agent that follows the tree passes {simulation.passed} of {tried} tests"]
    if simulation.not_simulated:
        lines.append(f"it cannot follow {join_items(simulation.not_simulated, whole)}")
    failures = [f"it fails {name}: {how}" for name, how in simulation.failed.items()]
    if failures:
        lines.append(join_items(failures, whole, "\n"))
    yield "Simulated", "\n".join(lines)
    if simulation.mutants:
        caught = f"{simulation.killed} of {simulation.mutants} agents with one mistake fail"
        if simulation.killed_by_hidden:
            caught += f" ({simulation.killed_by_hidden} only on hidden tests)"
        yield "Caught", caught
    missed = []
    for survivor in simulation.survived:
        values = ", ".join(f"{name} = {json.dumps(v)}" for name, v in survivor.when.items())
        example = f"\n  it goes wrong when {_short(values, whole)}" if values else ""
        missed.append(f"an agent that {survivor.mistake}{example}")
    if missed:
        yield "Missed", join_items(missed, whole, "\n")
    if simulation.undecided:
        count = len(simulation.undecided)
        yield "Undecided", f"{count}, counted as not caught: the tree is too large to settle them"


def pinned_rows(pinned: Sequence[Pinned], whole: bool) -> Rows:
    for each in pinned:
        source = f"{each.test}, from turn {each.turn} of {each.conversation}"
        if each.recorded_failure:
            yield "Pinned", f"{source}\nThe recorded agent {_short(each.recorded_failure, whole)}"
        else:
            yield "Guard", f"{source}\nThe recorded agent passes it."


def comparison_rows(comparison: BaselineComparison, whole: bool) -> Rows:
    statuses = [result.status for result in comparison.results]
    passed, settled = statuses.count("passed"), len(statuses) - statuses.count("unfinished")
    yield "Baseline", f"{comparison.baseline}: {passed} of {settled} pass"
    yield "Broke", join_items(comparison.broke, whole)
    yield "Fixed", join_items(comparison.fixed, whole)
    if comparison.broke or comparison.fixed:
        yield "By chance", f"p = {comparison.p_value:g} (McNemar's exact test)"
    if comparison.not_compared:
        yield "Unmatched", join_items(comparison.not_compared, whole)


def compilation_rows(compilation: Compilation, whole: bool) -> Rows:
    lines = []
    for each in compilation.rounds:
        fate = "the seed" if not each.number else "kept" if each.kept else "not kept"
        lines.append(f"{each.number}: {each.passed} pass, {fate}")
        lines += [f"   {_short(change, whole)}" for change in each.changes if whole or each.kept]
    if lines:
        yield "Rounds", "\n".join(lines)
    sizes = (compilation.size, compilation.seed_size, compilation.max_size)
    yield "Size", "{:,} characters, from {:,}; the most is {:,}".format(*sizes)
    if compilation.rejected_revisions:
        dropping = compilation.rejected_for_dropping
        others = compilation.rejected_revisions - dropping
        reasons = {"for dropping instructions": dropping, "as copied or too long": others}
        yield "Rejected", "; ".join(f"{n} revision(s), {why}" for why, n in reasons.items() if n)
    if dropped := [_short(sentence, whole) for sentence in compilation.dropped_sentences]:
        heading = f"{len(dropped)} of the seed's sentences were reworded or removed:\n"
        yield "Changed", heading + join_items(dropped, whole, "\n")
    for conflict in compilation.conflicts:
        whose = "The compiler says: " if conflict.kind == "claimed" else ""
        clauses = [f"  {name}: {_short(text, whole)}" for name, text in conflict.clauses.items()]
        lines = [join_items(conflict.tests, whole), whose + conflict.detail, *clauses]
        yield "Conflict", "\n".join(lines)


def mutation_rows(mutation: Mutation) -> Rows:
    if mutation.score:
        yield "Mutants", rate(mutation.score, "killed")
    labels = {"not_activated": "Not shown", "invalid_probe": "Bad probe"}
    for mutant in mutation.mutants:
        by = f", by {mutant.killed_by}" if mutant.killed_by else ""
        text = f"{mutant.id}{by}. {mutant.detail}"
        if mutant.missing_test:
            text += f"\nThe missing test:\n{mutant.missing_test}"
        yield labels.get(mutant.status, mutant.status.capitalize()), text


def evolution_rows(evolution: Evolution, whole: bool) -> Rows:
    yield (
        "Changes",
        join_items([_short(change, whole) for change in evolution.changes], whole, "\n"),
    )
    yield "Old tests", f"{len(evolution.kept)} still hold, and {len(evolution.retired)} do not"
    if evolution.retired:
        lines = [f"{name}: {_short(why, whole)}" for name, why in evolution.retired.items()]
        yield "Retired", join_items(lines, whole, "\n")
    if evolution.safety:
        yield "Safety", rate(evolution.safety, "pass")
    if evolution.unseen_safety and evolution.also_visible:
        shared = f"without the {len(evolution.also_visible)} that the new visible tests repeat"
        yield "Unseen", f"{rate(evolution.unseen_safety, 'pass')}, {shared}"
    broken = {r.id: r.failures[0] for r in evolution.results if r.id in evolution.regressions}
    if broken:
        yield (
            "Regressions",
            join_items([f"{name}: {why}" for name, why in broken.items()], whole, "\n"),
        )


def _coverage(coverage: Covered, whole: bool) -> str:
    counts = f"{len(coverage.covered)} of {len(coverage.covered) + len(coverage.missing)} covered"
    return (
        f"{counts}; missing {join_items(coverage.missing, whole)}" if coverage.missing else counts
    )


def _short(text: str, whole: bool) -> str:
    return text if whole else textwrap.shorten(text, 160, placeholder=" ...")
