"""The page of a run, and that of a comparison."""

from pathlib import Path

from failfirst.bench.comparison import Comparison
from failfirst.bench.summary import up_to_date
from failfirst.pages.chain import chain_of
from failfirst.pages.plots import contrasts, curves, measures
from failfirst.pages.rendering import render
from failfirst.pages.timeline import timeline_of
from failfirst.runs.next_step import next_step
from failfirst.runs.record import RunRecord
from failfirst.runs.train_wording import scores
from failfirst.runs.wording import Headline, authors, explanation, for_others, headline


def run_page(record: RunRecord) -> str:
    """For a run that `require_intact` has passed."""
    record = up_to_date(record)
    shared = _shared(record, headline(record))
    if bench := record.bench:
        return render("bench", **shared, bench=bench, measures=measures(bench))
    if train := record.train:
        figures = {"scores": list(scores(train)), "curves": curves(train.steps)}
        return render("train", **shared, train=train, **figures)
    if prompt := record.prompt:
        from failfirst.pages.prompts import prompt_view

        return render("prompt", **shared, prompt=prompt, view=prompt_view(record, prompt))
    if record.command in ("repro", "pin", "check", "review", "fix"):
        return render("code", **shared, chain=chain_of(record))
    return render("run", **shared)


def broken_seal_page(record: RunRecord) -> str:
    return render("broken_seal", **_shared(record, Headline("The seal is broken.", "bad")))


def comparison_page(comparison: Comparison) -> str:
    names = [Path(folder).resolve().name for folder in (comparison.first, comparison.second)]
    first, second = names if len(set(names)) == 2 else (comparison.first, comparison.second)
    found = contrasts(comparison)
    return render("comparison", comparison=comparison, contrasts=found, first=first, second=second)


def _shared(record: RunRecord, answer: Headline) -> dict[str, object]:
    return {
        "record": for_others(record),
        "headline": answer,
        "next_step": next_step(for_others(record)),
        "explanation": explanation(record),
        "subject": _subject(record),
        "topic": record.report.strip().partition("\n")[0].lstrip("# "),
        "authors": authors(record),
        "timeline": timeline_of(record),
    }


def _subject(record: RunRecord) -> str:
    if record.bench:
        return Path(record.bench.instances).name
    if record.prompt:
        return record.prompt.spec or ""
    if record.train and record.train.role:
        return record.train.role
    return Path(record.project.root).name if record.project else ""
