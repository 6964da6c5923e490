from datetime import UTC, datetime

import pytest

from failfirst.errors import InputError
from failfirst.judge.bundle import Bundle
from failfirst.judge.seal import is_intact, seal
from failfirst.judge.sealed import sealed_patch
from failfirst.runs.folder import TEST_PATCH
from failfirst.runs.record import Contract, ReproRecord, SealedTest

PATCH = b"+def test_empty():\r\n+    assert mean([]) == 0\n"
CONTRACT = Contract(
    entrypoint="stats.mean",
    trigger="an empty list",
    expected_output="0",
    issue_evidence=["mean([]) should be 0 \u2014 na\u00efvely"],
    test_nodes=["tests/test_a.py::test_empty"],
)
GOLDEN = "sha256:081987487437f415073ae21bc6df64f4035a7f3ff9ff295301fdd6f837d94b4a"
TEST = SealedTest(
    seal=GOLDEN,
    base_tree="a" * 40,
    command="python -m pytest tests/test_a.py::test_empty",
    contract=CONTRACT,
    oracle="assertion",
    files=["tests/test_a.py"],
    failures=[],
    guards=[],
    unharmed=0,
)


def test_stored_seals_verify_for_ever():
    assert seal(Bundle(PATCH, TEST.command, CONTRACT), TEST.base_tree, TEST.oracle) == GOLDEN
    assert is_intact(SealedTest.model_validate_json(TEST.model_dump_json()), PATCH)


@pytest.mark.parametrize("patch", [b"", PATCH + b"\n", PATCH.replace(b"\r", b"")])
def test_another_patch_breaks_it(patch):
    assert not is_intact(TEST, patch)


@pytest.mark.parametrize(
    "change", [{"command": "true"}, {"base_tree": "b" * 40}, {"oracle": "crash_only"}]
)
def test_another_command_tree_or_oracle_breaks_it(change):
    assert not is_intact(TEST.model_copy(update=change), PATCH)


@pytest.mark.parametrize("field", Contract.model_fields)
def test_any_change_to_the_contract_breaks_it(field):
    old = getattr(CONTRACT, field)
    contract = CONTRACT.model_copy(update={field: f"{old}x" if isinstance(old, str) else ["x"]})
    assert not is_intact(TEST.model_copy(update={"contract": contract}), PATCH)


def test_a_run_gives_back_only_the_patch_that_was_sealed(tmp_path):
    started = datetime(2020, 1, 1, tzinfo=UTC)
    record = ReproRecord(
        command="repro", out=str(tmp_path), started=started, version="1", report="-", test=TEST
    )
    with pytest.raises(InputError, match="seal is broken"):
        sealed_patch(record)
    (tmp_path / TEST_PATCH).write_bytes(PATCH)
    assert sealed_patch(record) == PATCH
    (tmp_path / TEST_PATCH).write_bytes(PATCH.replace(b"0", b"1"))
    with pytest.raises(InputError, match="seal is broken"):
        sealed_patch(record)
