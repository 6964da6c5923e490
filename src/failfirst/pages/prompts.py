"""Gathers what the page of a `prompt` run shows: its record, and the files in its folder.

A `prompt` run tests an agent's prompt. The spec is the file that says what the agent must do, and
may have a decision tree. The suite is its tests, and the seal is a hash of those. A mutant is the
prompt with a fault planted in it. There is an old spec only after `prompt evolve`.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from failfirst.errors import InputError
from failfirst.pages.diff import Diff, diff_of, files_of
from failfirst.pages.stored import stored_bytes, stored_file
from failfirst.pages.tree import Fork, Tally, outline, tallies
from failfirst.prompt.harness import SPEC_COPY
from failfirst.prompt.running.versions import DIFF, PROMPT
from failfirst.prompt.spec.loading import load_spec
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.tree import DecisionTree
from failfirst.prompt.suite.from_spec import spec_digest
from failfirst.prompt.suite.model import Suite
from failfirst.prompt.suite.reading import TESTS, read_suite
from failfirst.runs import prompt_rows
from failfirst.runs.prompt_record import PromptRecord, StoredTestResult
from failfirst.runs.record import PromptRunRecord

_USUAL_SPEC = "spec.yaml"
_MAX_MUTANT_DIFFS = 50


@dataclass(frozen=True)
class PromptView:
    """What `prompt.html` shows besides the record."""

    tree: DecisionTree | None
    forks: list[Fork]
    """The decision tree, laid out as nested lists."""
    tallies: dict[str, Tally]
    """How the tests of each part of the spec did, by that part's id."""
    failed: list[tuple[int, StoredTestResult]]
    """The failed tests, numbered. Those from number `current` on belong to the old spec."""
    current: int
    """How many of `failed` belong to the current spec."""
    numbers: dict[str, int]
    """The number of each failed test of the current spec, by its id."""
    rows: dict[str, list[prompt_rows.Row]]
    """Pairs of a label and a text, by the title of their section."""
    prompt: str
    diff: Diff
    """What the run changed in the prompt."""
    mutants: dict[str, Diff]
    """What each mutant changes in the prompt, by its id."""


def prompt_view(record: PromptRunRecord, prompt: PromptRecord) -> PromptView:
    """Read a run's spec, tests and prompts from its folder, and arrange them for its page."""
    suite = _suite(record, prompt)
    spec = _spec(record, suite)
    tree = DecisionTree(spec) if spec and spec.decision_tree else None
    found = tallies(prompt.results, suite, tree)
    failed = [result for result in prompt.results if result.status == "failed"]
    old_results = prompt.evolution.results if prompt.evolution else []
    old = [result for result in old_results if result.status == "failed"]
    mutants = prompt.mutation.mutants[:_MAX_MUTANT_DIFFS] if prompt.mutation else []
    return PromptView(
        tree=tree,
        forks=outline(tree, found) if tree else [],
        tallies=found,
        failed=list(enumerate(failed + old)),
        current=len(failed),
        numbers={result.id: number for number, result in enumerate(failed)},
        rows={title: list(rows) for title, rows in _rows(prompt)},
        prompt=stored_bytes(record, PROMPT).decode(errors="replace"),
        diff=_diff(record, DIFF),
        mutants={mutant.id: _diff(record, f"mutant-{mutant.id}.diff") for mutant in mutants},
    )


def _rows(prompt: PromptRecord) -> Iterator[tuple[str, prompt_rows.Rows]]:
    """Yield a title and its rows for each part that the record has."""
    if prompt.suite:
        yield "The suite", prompt_rows.suite_rows(prompt.suite, whole=True)
    if prompt.pinned:
        yield "From the logs", prompt_rows.pinned_rows(prompt.pinned, whole=True)
    if prompt.comparison:
        yield "Against the baseline", prompt_rows.comparison_rows(prompt.comparison, whole=True)
    if prompt.evolution:
        yield "From the old spec", prompt_rows.evolution_rows(prompt.evolution, whole=True)
    if prompt.compilation:
        yield "Compilation", prompt_rows.compilation_rows(prompt.compilation, whole=True)


def _diff(record: PromptRunRecord, name: str) -> Diff:
    """Return one of the run's diffs, which is empty if the run wrote no such file."""
    return diff_of(files_of(stored_bytes(record, name)))


def _suite(record: PromptRunRecord, prompt: PromptRecord) -> Suite | None:
    """Return the run's copy of its tests, if it has one with the seal that was recorded."""
    if (path := stored_file(record, TESTS)) is None or TESTS not in record.files:
        return None
    try:
        file = read_suite(path)
    except InputError:  # unsealed tests may need a spec that the folder lacks
        return None
    return file.suite if file.seal == prompt.seal else None


def _spec(record: PromptRunRecord, suite: Suite | None) -> Spec | None:
    """Return the run's own copy of its spec, or else a spec in its folder that fits its tests."""
    made_from = suite.spec_digest if suite else None
    for name in (SPEC_COPY, _USUAL_SPEC):
        if path := stored_file(record, name):
            with suppress(InputError):
                spec = load_spec(path)
                if spec_digest(spec) == made_from or (name in record.files and not made_from):
                    return spec
    return None
