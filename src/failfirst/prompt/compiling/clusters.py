"""Failures grouped by symptom, so that the compiler mends a cause and not a test."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from failfirst.prompt.running.tally import Sample, Tally
from failfirst.prompt.suite.trace import transcript
from failfirst.prompt.suite.writing import as_yaml, short_form

_EXAMPLES = 2


@dataclass(frozen=True)
class Example:
    test: str
    passes: int
    samples: int
    misses: list[str]
    transcript: str


@dataclass(frozen=True)
class Cluster:
    symptom: str
    tests: list[str]
    clauses: list[str]
    """Those that its tests cite most."""
    examples: list[Example]


def cluster(tallies: Iterable[Tally]) -> list[Cluster]:
    """The largest first. A test goes by its commonest first miss: later ones follow from it."""
    groups: defaultdict[str, list[Tally]] = defaultdict(list)
    for tally in tallies:
        if tally.failed:
            symptoms = Counter(sample.misses[0].symptom for sample in tally.failing)
            groups[symptoms.most_common(1)[0][0]].append(tally)
    clusters = []
    for symptom, members in groups.items():
        cited = Counter(clause for tally in members for clause in tally.test.cites)
        shortest = sorted(members, key=lambda tally: len(tally.test.cites))[:_EXAMPLES]
        clusters.append(
            Cluster(
                symptom,
                [tally.test.id for tally in members],
                [clause for clause, _ in cited.most_common(8)],
                [example(tally, tally.failing[0]) for tally in shortest],
            )
        )
    return sorted(clusters, key=lambda each: -len(each.tests))


def example(tally: Tally, sample: Sample) -> Example:
    test = short_form(tally.test)
    test.pop("varies", None)  # it may name a hidden test
    if tally.test.is_recorded:
        test.pop("mocks", None)  # they repeat the results in its history, and are long
    misses = [str(miss) for miss in sample.misses]
    return Example(
        as_yaml(test), tally.passes, len(tally.samples), misses, transcript(sample.trace)
    )
