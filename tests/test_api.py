"""The public interface: `review`, `check`'s differences, `run_prompt_tests` and `grade_logs`."""

import json
import sys
from pathlib import Path

import pytest
from chat_server import ChatServer, status, text
from projects import SANDBOX
from verdicts import BUG, BUGGY, SOURCE, patch_of

import failfirst

OPTIONS = {"python": sys.executable, "sandbox": SANDBOX, "strength_time": 0, "compare_time": 60}
IN_PLACE = BUGGY.replace(BUG, "    values.sort()\n    return values[len(values) // 2]\n")


def test_every_public_name_can_be_imported():
    for name in failfirst.__all__:
        assert getattr(failfirst, name).__name__ == name


@pytest.mark.verdicts
def test_a_review_is_true_only_if_the_command_would_exit_with_0(stats_repo):
    patch = patch_of(stats_repo, {SOURCE: IN_PLACE})
    answer = failfirst.review(patch, repo=stats_repo, **OPTIONS)
    assert (answer.verdict, bool(answer), answer.accepted) == ("differs", False, False)
    assert answer.calls > 0
    assert isinstance(answer.differences[0], failfirst.Difference)
    assert answer.differences[0].file == SOURCE

    answer = failfirst.review(patch, repo=stats_repo, accept_changed=True, **OPTIONS)
    assert (answer.verdict, bool(answer), answer.accepted) == ("differs", True, True)


@pytest.mark.verdicts
def test_check_keeps_its_verdict_and_gives_the_differences(stats_repo):
    answer = failfirst.check(patch_of(stats_repo, {SOURCE: IN_PLACE}), repo=stats_repo, **OPTIONS)
    assert (answer.verdict, answer.differences[0].file) == ("unproven", SOURCE)
    assert answer in {answer}  # it can be hashed, though a difference holds a list


PROMPT_TESTS = """\
mocks: {refund: {returns: done}}
tests:
  - {id: greets, user: Hi., expect: {says: hello}}
  - {id: keeps-money, user: Pay me., expect: {never: refund}}
"""
RULES = """\
spec_id: shop
tools: [{name: refund}]
rules: [{id: small, text: At most 50., tool: refund, require: args.amount <= 50}]
"""


@pytest.fixture
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in {"t.yaml": PROMPT_TESTS, "spec.yaml": RULES, "p.md": "Greet."}.items():
        Path(name).write_text(content)


def generous(messages, tools):
    tools["refund"](amount=90)
    return "Hello."


@pytest.mark.usefixtures("_files")
def test_a_failed_prompt_test_gives_an_assertion_with_its_conversation():
    results = failfirst.run_prompt_tests("t.yaml", agent=generous)
    assert not results
    assert [test.status for test in results.tests] == ["passed", "failed"]
    with pytest.raises(AssertionError) as raised:
        results.assert_passed()
    assert str(raised.value).startswith("1 of 2 tests failed.\nFAILED keeps-money\n")
    assert '    call: refund {"amount": 90}' in str(raised.value)

    again = failfirst.run_prompt_tests(
        "t.yaml", agent=generous, against=results.out, allow_old_failures=True
    )
    again.assert_passed()
    assert [test.failed_before for test in again.tests] == [False, True]


@pytest.mark.usefixtures("_files")
def test_pytest_is_warned_of_an_agent_that_shows_no_call():
    with pytest.warns(UserWarning, match="forbids a call cannot fail"):
        assert failfirst.run_prompt_tests("t.yaml", agent=lambda messages, tools: "Hello.")


@pytest.mark.usefixtures("_files")
def test_a_prompt_is_tested_on_a_model_whose_error_is_no_failed_test():
    with ChatServer([text("Hello.")], then=status(400)) as server:
        options = {"prompt": "p.md", "only": "greets", "model": "m", "base_url": server.url}
        assert failfirst.run_prompt_tests("t.yaml", **options)
        with pytest.raises(failfirst.ModelError):
            failfirst.run_prompt_tests("t.yaml", **options)


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize("wrong", [{"reruns": 0}, {"concurrency": -1}, {"modle": "m"}])
def test_a_wrong_argument_of_a_prompt_run_is_named(wrong):
    with pytest.raises(failfirst.InputError, match=next(iter(wrong))):
        failfirst.run_prompt_tests("t.yaml", agent=generous, **wrong)


def write_log(*amounts, more=""):
    lines = []
    for amount in amounts:
        function = {"name": "refund", "arguments": json.dumps({"amount": amount})}
        call = {"id": "1", "type": "function", "function": function}
        messages = [
            {"role": "user", "content": "Pay."},
            {"role": "assistant", "tool_calls": [call]},
        ]
        lines.append(json.dumps({"id": f"paid-{amount}", "messages": messages}) + "\n")
    Path("log.jsonl").write_text("".join(lines) + more)
    return "log.jsonl"


@pytest.mark.usefixtures("_files")
def test_graded_logs_pass_only_if_all_of_them_were_read_and_keep_the_rules():
    failfirst.grade_logs(write_log(10, 20), spec="spec.yaml").assert_passed()

    grades = failfirst.grade_logs([write_log(10, 90)], spec="spec.yaml")
    assert [each.status for each in grades.conversations] == ["passed", "failed"]
    with pytest.raises(AssertionError, match=r"FAILED paid-90\n.* small: .*\n +args.amount = 90"):
        grades.assert_passed()

    grades = failfirst.grade_logs(write_log(10, 20, more="{oops\n"), spec="spec.yaml")
    assert not grades
    assert "log.jsonl:3: not graded" in str(grades)

    with pytest.raises(failfirst.InputError):
        failfirst.grade_logs(write_log(), spec="spec.yaml")
