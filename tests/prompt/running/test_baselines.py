"""`--allow-old-failures`, against a stored run and against a commit, and the Markdown summary."""

from pathlib import Path

import desk as scripted
import pytest
from chat_server import ChatServer, status
from desk import AGENT, served
from markdown_it import MarkdownIt
from projects import git

RUN = "run v1.yaml --tests own.yaml --prompt p.md --allow-old-failures"
NO_ASKING = scripted.GOOD.replace(scripted.ASKS, "")
NO_DECLINING = NO_ASKING.replace(scripted.DECLINES, "")
NEW_TEST = "  - {id: added, user: Money back., expect: {decision: ASK}}\n"


@pytest.fixture(autouse=True)
def _prompt_that_fails_one_test(desk):
    Path("p.md").write_text(NO_ASKING)


def commit(*names):
    git(Path.cwd(), "init", "-q")
    git(Path.cwd(), "add", *names)
    git(Path.cwd(), "commit", "-q", "-m", "baseline")


@pytest.mark.parametrize(
    ("name", "text", "new"),
    [
        ("p.md", NO_ASKING + "Be kind.\n", None),
        ("p.md", NO_DECLINING, "declines"),
        ("own.yaml", scripted.TESTS + NEW_TEST, "added"),
        ("own.yaml", scripted.TESTS.replace("Money back,", "My money,"), "asks"),
    ],
    ids=["old failure", "broken test", "new test", "edited test"],
)
def test_both_kinds_of_baseline_allow_only_the_same_failure(desk, name, text, new):
    commit("p.md", "own.yaml", "v1.yaml")
    desk.json("run v1.yaml --tests own.yaml --prompt p.md --out first", *AGENT)
    Path(name).write_text(text)
    with ChatServer(then=scripted.model) as server:
        at_ref = desk.json(f"{RUN} --against-ref HEAD", *served(server))
    for record in (at_ref, desk.json(f"{RUN} --against first", *AGENT)):
        assert (record["status"], record["exit_code"]) == ("failed", 1 if new else 0)
        assert record["reason"].endswith(f"New failures: {new}." if new else "exit code is 0.")


def test_a_baseline_that_did_not_run_a_test_allows_no_failure_of_it(desk):
    desk.json("run v1.yaml --tests own.yaml --prompt p.md --only refunds --out first", *AGENT)
    assert desk.json(f"{RUN} --against first", *AGENT)["reason"].endswith("New failures: asks.")


@pytest.mark.parametrize("unanswered", ["Be kind.", "Be brief."])
def test_an_unfinished_test_on_either_side_is_no_answer(desk, unanswered):
    def reply(request):
        is_refused = unanswered in request["messages"][0]["content"]
        return status(400) if is_refused else scripted.model(request)

    Path("p.md").write_text(NO_ASKING + "Be brief.")
    commit("p.md", "own.yaml", "v1.yaml")
    Path("p.md").write_text(NO_ASKING + "Be kind.")
    with ChatServer(then=reply) as server:
        error = desk.json(f"{RUN} --against-ref HEAD --only asks", *served(server))
    assert error["exit_code"] == 3


def test_a_prompt_that_the_commit_lacks_has_no_old_failures(desk):
    commit("own.yaml", "v1.yaml")
    with ChatServer(then=scripted.model) as server:
        record = desk.json(f"{RUN} --against-ref HEAD --only asks", *served(server))
    assert (record["exit_code"], record["prompt"]["comparison"]["results"]) == (1, [])
    assert "every test is new. At HEAD: Cannot read p.md" in record["notes"][-1]


def test_a_folder_and_a_link_are_read_at_the_commit(desk):
    Path("my agent").mkdir()
    Path("my agent/prompt.md").symlink_to("../p.md")
    Path("my agent/tests.yaml").write_text(scripted.TESTS)
    commit("p.md", "my agent", "v1.yaml")
    Path("p.md").write_text(scripted.GOOD)
    with ChatServer(then=scripted.model) as server:
        line = "run v1.yaml --against-ref HEAD --only asks --prompt"
        record = desk.json(line, "my agent", *served(server))
    assert record["prompt"]["comparison"]["fixed"] == ["asks"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "needs a baseline"),
        ("--against-ref=--help", "has no commit '--help'"),
        ("--against-ref HEAD --against-prompt good.md", "both give"),
        ("--against-ref HEAD --agent desk:agent", "today's agent on both sides"),
    ],
)
def test_a_baseline_that_cannot_be_used_is_refused(desk, options, words):
    commit("p.md")
    error = desk.json(f"{RUN} {options}")
    assert (error["exit_code"], words in error["reason"]) == (2, True)


def test_the_summary_puts_new_failures_first_and_keeps_the_tests_text_as_text(desk):
    tests = scripted.TESTS.replace("Refund K-9014.", "Refund K-9014. ``` <img src=x> @everyone")
    Path("own.yaml").write_text(tests + NEW_TEST)
    desk.json("run v1.yaml --tests own.yaml --prompt p.md --out first", *AGENT)
    Path("own.yaml").write_text(tests)
    line = f"{RUN} --against first --format markdown"
    code, summary = desk.text(line, *AGENT)
    assert code == 0
    assert summary.startswith("### failfirst: No new failure. 1 test failed in the baseline too.")
    assert "Tests removed since the baseline: added." in summary

    Path("p.md").write_text(NO_DECLINING)
    code, summary = desk.text(line, *AGENT)
    assert (code, summary.splitlines()[0]) == (1, "### failfirst: 1 new failure.")
    assert (
        "| Newly failing | 1 | `declines` |\n| Failed in the baseline too | 1 | `asks` |" in summary
    )
    assert summary.index("FAILED declines") < summary.index("FAILED asks")
    blocks = MarkdownIt().enable("table").parse(summary)
    assert {block.type for block in blocks if "@everyone" in block.content} == {"fence"}
