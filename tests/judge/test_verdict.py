"""From findings to one verdict."""

import itertools

import pytest

from failfirst.errors import SetupError
from failfirst.judge.evidence import FixAuthor, evidence_of
from failfirst.judge.evidence import TestOrigin as Origin
from failfirst.judge.findings import Note, Topic
from failfirst.judge.verdict import decide
from failfirst.runs.check_record import ChangedTest, Judgement, Tampering, Witness
from failfirst.settings import Settings

WITNESS = Witness(test="t", evidence="author", oracle="assertion", before="fails", runs=4)
CHANGED = ChangedTest(test="old", change="rewritten", diff="")
GRAVEST_FIRST = {
    "tampered": Tampering(file="f", reason="r"),
    "not_fixed": Note(Topic.STILL_FAILING, "new"),
    "regression": Note(Topic.BROKEN, "old"),
    "flaky": Note(Topic.FLAKY, "new"),
    "behaviour_changed": CHANGED,
    "unproven": Note(Topic.NOT_PROVABLE, "f", "It does not parse."),
}
HARMLESS = [
    Note(topic, "other")
    for topic in (Topic.PASSES_ANYWAY, Topic.SKIPPED, Topic.FAILING_BEFORE, Topic.FLAKY_BEFORE)
]


def decided(findings, **settings):
    blank = Judgement(source_files=["f"], test_files=[], config_files=[])
    return decide(findings, blank, Settings(**settings), ["author"], is_complete=True)


def test_the_gravest_finding_decides_in_every_combination():
    for count in range(1, len(GRAVEST_FIRST) + 1):
        for verdicts in itertools.combinations(GRAVEST_FIRST, count):
            against = [GRAVEST_FIRST[verdict] for verdict in reversed(verdicts)]
            for witnesses in ([], [WITNESS]):
                decision = decided([*witnesses, *HARMLESS, *against])
                assert decision.verdict == verdicts[0]
                assert decision.reason


def test_proven_needs_a_test_that_shows_the_fix():
    assert decided(HARMLESS).verdict == "unproven"
    decision = decided([WITNESS, *HARMLESS])
    assert (decision.verdict, decision.reason, decision.evidence) == ("proven", None, "author")


def test_accepting_a_changed_test_proves_nothing_by_itself():
    assert decided([CHANGED], accept_changed=True).verdict == "unproven"
    assert decided([CHANGED, WITNESS], accept_changed=True).verdict == "proven"


def test_a_fault_of_the_environment_stands_only_in_the_way_of_proven():
    fault = SetupError("A test file does not load.", "Install what it needs.")
    with pytest.raises(SetupError):
        decided([WITNESS, fault])
    assert decided([WITNESS, fault, GRAVEST_FIRST["regression"]]).verdict == "regression"


@pytest.mark.parametrize(
    ("origin", "independent_of"),
    [
        (Origin.PATCH, set()),
        (Origin.UNKNOWN, set()),
        (Origin.BASE, {FixAuthor.UNKNOWN, FixAuthor.REPAIRER}),
        (Origin.BEFORE_FIX, {FixAuthor.UNKNOWN, FixAuthor.REPAIRER}),
        (Origin.SEALED, set(FixAuthor)),
        (Origin.SEALED_BY_CLIENT, {FixAuthor.REPAIRER}),
    ],
)
def test_whose_fix_a_test_is_independent_of(origin, independent_of):
    found = {author for author in FixAuthor if evidence_of(origin, author) == "independent"}
    assert found == independent_of
