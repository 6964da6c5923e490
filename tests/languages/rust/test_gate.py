"""Which new Rust tests the gate seals, with the real cargo."""

import pytest
from projects import as_changes, make_repo
from rust_projects import STATS, opened

from failfirst.judge.bundle import Rejection
from failfirst.judge.gate import Gate
from failfirst.runs.record import Contract

pytestmark = pytest.mark.languages

REPORT = "The median of 10 and 20 should be 15, and that of nothing should not panic."


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with opened(make_repo(tmp_path_factory.mktemp("stats"), STATS)) as project:
        yield Gate(project, REPORT)


def admit(gate, body):
    contract = Contract(
        entrypoint="median",
        trigger="two values",
        expected_output="15",
        issue_evidence=[REPORT],
        test_nodes=["tests/bug.rs::bug"],
    )
    changes = as_changes({"tests/bug.rs": f"#[test]\nfn bug() {{\n    {body}\n}}\n"})
    bundle = gate.bundle(changes, contract)
    assert bundle.command == "cargo test --test bug -- bug"
    return gate.admit(bundle)


@pytest.mark.parametrize(
    ("body", "oracle"),
    [
        ("assert_eq!(stats::median(&[10, 20]), 15);", "assertion"),
        ("stats::median(&[]);", "crash_only"),
    ],
)
def test_a_test_that_fails_in_the_reported_way_is_sealed(gate, body, oracle):
    assert admit(gate, body).oracle == oracle


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("assert_eq!(20, 15);", "unconditional"),
        ('stats::median(&["x".parse().unwrap()]);', "test_error"),
    ],
)
def test_a_test_that_fails_by_itself_is_refused(gate, body, code):
    with pytest.raises(Rejection) as rejection:
        admit(gate, body)
    assert rejection.value.code == code
