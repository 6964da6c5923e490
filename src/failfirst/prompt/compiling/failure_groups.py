"""Groups failed tests by symptom, to show to the model that revises the prompt.

A symptom is the general form of a failure, such as "never called `verify`". Seeing its tests
together leads the model to fix the common cause, and not each test by itself.

A sample is one run of a test, and its `misses` are the assertions and rules that it failed. A
`SampledTest` is a test with all its samples.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from failfirst.prompt.running.samples import ConversationSample, SampledTest
from failfirst.prompt.suite.trace import transcript
from failfirst.prompt.suite.writing import as_yaml, short_form

_EXAMPLES_PER_GROUP = 2


@dataclass(frozen=True)
class FailureExample:
    """A test as YAML, how many of its runs passed, and one run's failures and transcript."""

    test: str
    passes: int
    samples: int
    misses: list[str]
    transcript: str


@dataclass(frozen=True)
class FailureGroup:
    """The ids of the tests that fail with one symptom, and a few of them in full."""

    symptom: str
    tests: list[str]
    clauses: list[str]
    """The ids of the parts of the spec that these tests cite most often."""
    examples: list[FailureExample]


def group_failures(sampled_tests: Iterable[SampledTest]) -> list[FailureGroup]:
    """Group the failed tests, with the largest group first.

    A test is grouped by the most common first failure of its samples, since later failures in a
    conversation usually follow from the first.
    """
    by_symptom: defaultdict[str, list[SampledTest]] = defaultdict(list)
    for sampled in sampled_tests:
        if sampled.failed:
            symptoms = Counter(sample.misses[0].symptom for sample in sampled.failing)
            by_symptom[symptoms.most_common(1)[0][0]].append(sampled)
    groups = []
    for symptom, members in by_symptom.items():
        cited = Counter(clause for sampled in members for clause in sampled.test.cites)
        simplest = sorted(members, key=lambda sampled: len(sampled.test.cites))[
            :_EXAMPLES_PER_GROUP
        ]
        groups.append(
            FailureGroup(
                symptom,
                [sampled.test.id for sampled in members],
                [clause for clause, _ in cited.most_common(8)],
                [describe_sample(sampled, sampled.failing[0]) for sampled in simplest],
            )
        )
    return sorted(groups, key=lambda each: -len(each.tests))


def describe_sample(sampled: SampledTest, sample: ConversationSample) -> FailureExample:
    """Return a test and one of its samples, in the form that the model is shown."""
    test = short_form(sampled.test)
    test.pop("varies", None)  # it may name a hidden test
    if sampled.test.is_recorded:
        test.pop("mocks", None)  # they repeat the results in its history, and are long
    misses = [str(miss) for miss in sample.misses]
    return FailureExample(
        as_yaml(test), sampled.passes, len(sampled.samples), misses, transcript(sample.trace)
    )
