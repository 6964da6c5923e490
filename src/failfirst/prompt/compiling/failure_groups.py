"""Failures grouped by symptom, so that the compiler mends a cause and not a test."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from failfirst.prompt.running.samples import ConversationSample, SampledTest
from failfirst.prompt.suite.trace import transcript
from failfirst.prompt.suite.writing import as_yaml, short_form

_EXAMPLES = 2


@dataclass(frozen=True)
class FailureExample:
    test: str
    passes: int
    samples: int
    misses: list[str]
    transcript: str


@dataclass(frozen=True)
class FailureGroup:
    symptom: str
    tests: list[str]
    clauses: list[str]
    """Those that its tests cite most."""
    examples: list[FailureExample]


def group_failures(sampled_tests: Iterable[SampledTest]) -> list[FailureGroup]:
    """The largest first. A test goes by its commonest first miss: later ones follow from it."""
    groups: defaultdict[str, list[SampledTest]] = defaultdict(list)
    for sampled in sampled_tests:
        if sampled.failed:
            symptoms = Counter(sample.misses[0].symptom for sample in sampled.failing)
            groups[symptoms.most_common(1)[0][0]].append(sampled)
    clusters = []
    for symptom, members in groups.items():
        cited = Counter(clause for sampled in members for clause in sampled.test.cites)
        shortest = sorted(members, key=lambda sampled: len(sampled.test.cites))[:_EXAMPLES]
        clusters.append(
            FailureGroup(
                symptom,
                [sampled.test.id for sampled in members],
                [clause for clause, _ in cited.most_common(8)],
                [example(sampled, sampled.failing[0]) for sampled in shortest],
            )
        )
    return sorted(clusters, key=lambda each: -len(each.tests))


def example(sampled: SampledTest, sample: ConversationSample) -> FailureExample:
    test = short_form(sampled.test)
    test.pop("varies", None)  # it may name a hidden test
    if sampled.test.is_recorded:
        test.pop("mocks", None)  # they repeat the results in its history, and are long
    misses = [str(miss) for miss in sample.misses]
    return FailureExample(
        as_yaml(test), sampled.passes, len(sampled.samples), misses, transcript(sample.trace)
    )
