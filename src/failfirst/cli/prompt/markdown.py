"""Formats the results of `prompt run` as Markdown, for a pull request's comment or a CI summary.

If the run was compared with a baseline (an earlier version), new failures come first.
"""

from collections.abc import Mapping, Sequence

from failfirst.cli.markdown import as_markdown
from failfirst.prompt.running.comparison import new_failures
from failfirst.runs.prompt_record import PromptRecord
from failfirst.runs.prompt_rows import join_items
from failfirst.runs.record import PromptRunRecord
from failfirst.runs.wording import counted, headline

_BROKE = "Newly failing"
_NO_BASELINE = "Failed, with no earlier result to compare"
_STILL_FAILING = "Failed in the baseline too"


def prompt_run_markdown(record: PromptRunRecord) -> str:
    """Return a heading, a table of the tests by outcome, and the failures with transcripts."""
    prompt = record.prompt or PromptRecord()
    groups = _by_outcome(prompt)
    # The screen shows only the first few failures, so the old ones must not come first.
    old_ids = set(groups.get(_STILL_FAILING, []))
    results = sorted(prompt.results, key=lambda result: result.id in old_ids)
    reordered = record.model_copy(update={"prompt": prompt.model_copy(update={"results": results})})
    _, _, screen = as_markdown(reordered, b"", b"").partition("\n")
    return f"### failfirst: {_heading(record, groups)}\n\n{_table(groups)}\n{screen}"


def _by_outcome(prompt: PromptRecord) -> dict[str, list[str]]:
    """Return the tests' ids under each outcome's label. Every test is in exactly one group."""
    ids: dict[str, list[str]] = {"failed": [], "unfinished": [], "passed": []}
    for result in prompt.results:
        ids[result.status].append(result.id)
    comparison = prompt.comparison
    if comparison is None:
        return {status.capitalize(): group for status, group in ids.items()}
    new = new_failures(comparison, prompt.results)
    return {
        _BROKE: comparison.broke,
        _NO_BASELINE: [name for name in new if name not in comparison.broke],
        _STILL_FAILING: [name for name in ids["failed"] if name not in new],
        "Unfinished": ids["unfinished"],
        "Newly passing": comparison.fixed,
        "Passed": [name for name in ids["passed"] if name not in comparison.fixed],
    }


def _heading(record: PromptRunRecord, groups: Mapping[str, Sequence[str]]) -> str:
    """Return the one-line outcome, which counts the new failures if there are any."""
    if record.status not in ("passed", "failed"):  # it stopped early, so the counts are no answer
        return headline(record).text
    if unfinished := groups["Unfinished"]:
        return f"{counted(len(unfinished), 'test')} did not finish."
    if new := len(groups.get(_BROKE, [])) + len(groups.get(_NO_BASELINE, [])):
        return f"{counted(new, 'new failure')}."
    if old := groups.get(_STILL_FAILING):
        return f"No new failure. {counted(len(old), 'test')} failed in the baseline too."
    return headline(record).text


def _table(groups: Mapping[str, Sequence[str]]) -> str:
    """Return a Markdown table with one row for each outcome that has any test."""
    rows = ["| Outcome | Tests | Which |", "|---|---:|---|"]
    for label, ids in groups.items():
        if ids:
            # A test's id can hold no backtick, bar or space, so it cannot leave its code span.
            shown = join_items([f"`{name}`" for name in ids])
            rows.append(f"| {label} | {len(ids)} | {shown} |")
    return "\n".join(rows)
