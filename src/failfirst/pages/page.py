"""Chooses the template for a run, or for two benchmarks compared, and gathers its values.

`failfirst show --html` and `bench compare --html` call this. A run is one use of a command, and
`record` is its stored result. A seal is a stored hash of a test, which is broken if the test was
edited afterwards.
"""

from pathlib import Path
from types import SimpleNamespace

from failfirst.bench.comparison import RunComparison
from failfirst.bench.summary import up_to_date
from failfirst.pages.evidence import evidence_of
from failfirst.pages.plots import change_plots, curves, measures
from failfirst.pages.rendering import render
from failfirst.pages.timeline import timeline_of
from failfirst.runs.next_step import next_step
from failfirst.runs.record import (
    BenchRecord,
    CodeRecord,
    ProjectRecord,
    PromptRunRecord,
    RunRecord,
    TrainRecord,
    with_every_field,
)
from failfirst.runs.train_wording import scores
from failfirst.runs.wording import Headline, authors, explanation, for_others, headline


def run_page(record: RunRecord) -> str:
    """Return the HTML page of a run. The caller must have checked it with `require_intact`."""
    shared = _shared_values(record, headline(record))
    if isinstance(record, BenchRecord) and (bench := up_to_date(record).bench):
        return render("bench", **shared, bench=bench, measures=measures(bench))
    if isinstance(record, TrainRecord) and (train := record.train):
        figures = {"scores": list(scores(train)), "curves": curves(train.steps)}
        return render("train", **shared, train=train, **figures)
    if isinstance(record, PromptRunRecord) and (prompt := record.prompt):
        from failfirst.pages.prompts import prompt_view  # takes long to import

        return render("prompt", **shared, prompt=prompt, view=prompt_view(record, prompt))
    if isinstance(record, CodeRecord):
        return render("code", **shared, evidence=evidence_of(record))
    return render("run", **shared)


def broken_seal_page(record: RunRecord) -> str:
    """Return the page for a run whose files were edited afterwards. It gives no answer."""
    return render("broken_seal", **_shared_values(record, Headline("The seal is broken.", "bad")))


def comparison_page(comparison: RunComparison) -> str:
    """Return the page of `bench compare`."""
    names = [Path(folder).resolve().name for folder in (comparison.first, comparison.second)]
    first, second = names
    if first == second:  # then only their whole paths tell the runs apart
        first, second = comparison.first, comparison.second
    plots = change_plots(comparison)
    return render("comparison", comparison=comparison, plots=plots, first=first, second=second)


def _shared_values(record: RunRecord, answer: Headline) -> dict[str, object]:
    """Return what `run.html`, which every run's template extends, needs."""
    published = for_others(record)
    return {
        # One template shows what all commands share, so it sees the fields as `run.json` has them.
        "record": SimpleNamespace(**with_every_field(dict(published))),
        "headline": answer,
        "next_step": next_step(published),
        "explanation": explanation(record),
        "subject": _subject(record),
        "topic": record.report.strip().partition("\n")[0].lstrip("# "),
        "authors": authors(record) if isinstance(record, CodeRecord) else {},
        "timeline": timeline_of(record),
    }


def _subject(record: RunRecord) -> str:
    """Return a short name for what the run was about, such as the project's folder."""
    if isinstance(record, BenchRecord) and record.bench:
        return Path(record.bench.instances).name
    if isinstance(record, PromptRunRecord) and record.prompt:
        return record.prompt.spec or ""
    if isinstance(record, TrainRecord) and record.train and record.train.role:
        return record.train.role
    if isinstance(record, ProjectRecord) and record.project:
        return Path(record.project.root).name
    return ""
