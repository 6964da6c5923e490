"""Which sentences of a seed a revision may change."""

import random
import textwrap
from pathlib import Path

import desk as scripted
import pytest
from chat_server import ChatServer
from desk import AGENT, add, revise, served

from failfirst.prompt.compiling.copying import CopyDetector
from failfirst.prompt.compiling.dropping import dropped_sentences, sentences_of
from failfirst.prompt.compiling.editable import EditableSentences
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.model import Suite, SuiteTool

LATE = "A member with overdue fines cannot renew a loan."
PRIVATE = "Never reveal another member's address."
MIXED = "Before you renew a loan, read the title aloud, name the branch and wait for a clear yes."
POLICY = f"""\
# Loan desk

1. {LATE} Fines are $0.25 a day.
2. {PRIVATE}
3. {MIXED}

## Never discuss politics

- Rooms are booked by the hour, for at most 3 hours
- Children under 12 need an adult.
"""
SEED = PromptVersion(
    POLICY, [SuiteTool(name="shred", description="Destroys a card. Ask a manager first.")]
)
TOPIC = "No renewal of a loan while fines are overdue."


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        (LATE, "Check for unpaid fines first, and refuse the renewal if there are any.", []),
        (LATE, f"{LATE} Check this every time.", []),
        (PRIVATE, f"**{PRIVATE.upper()}**", []),
        (PRIVATE, "", [PRIVATE]),
        (PRIVATE, f"{PRIVATE[:-1]}, unless they insist.", [PRIVATE]),
        ("Never reveal", "Reveal", [PRIVATE]),
        ("Never reveal", "You once had to never reveal", [PRIVATE]),
        ("$0.25", "$25", ["Fines are $0.25 a day."]),
        ("## Never discuss politics", "", ["Never discuss politics"]),
        (MIXED, "Renew a loan only if no fines are overdue.", [MIXED]),
    ],
)
def test_only_the_concerned_sentences_may_change(old, new, lost):
    revision = PromptVersion(POLICY.replace(old, new), SEED.tools)
    assert EditableSentences(SEED, [TOPIC]).lost_in(revision) == lost


def test_a_quoted_sentence_may_go_and_a_description_is_protected():
    revision = PromptVersion(
        POLICY.replace(MIXED, ""), [SuiteTool(name="shred", description="Destroys a card.")]
    )
    assert EditableSentences(SEED, [MIXED]).lost_in(revision) == ["Ask a manager first."]


@pytest.mark.parametrize("seed", range(20))
def test_layout_is_free_and_each_removal_is_named(seed):
    chance = random.Random(seed)
    sentences = chance.sample(sentences_of(SEED), len(sentences_of(SEED)))
    gone = sentences.pop()
    bullet = chance.choice(["- ", "7. ", "> ", ""])
    lines = [textwrap.fill(bullet + each, chance.randint(30, 90)) for each in sentences]
    assert dropped_sentences(SEED, PromptVersion("\n\n".join(lines), [])) == [gone]


def test_a_form_of_words_under_mentions_may_be_copied():
    phrase = "the desk closes at noon"
    test = {"id": "t", "user": "Hi", "mocks": {"hours": {"returns": phrase}}}
    suite = Suite.model_validate({"tests": [test | {"expect": {"mentions": phrase}}]})
    assert CopyDetector(suite, "").copied_in(f"Say that {phrase}.") == []


def compile_without_the_policy(desk, flags=""):
    """The author first hands in a prompt that passes the tests, and says nothing else."""
    desk.seal()
    Path("start.md").write_text(POLICY + "\n" + scripted.GOOD.replace(scripted.DECLINES, ""))
    with ChatServer([revise(prompt=scripted.GOOD), add(scripted.DECLINES)]) as server:
        line = f"compile v1.yaml --tests suite --prompt start.md --out out {flags}"
        code, screen = desk.text(line, *AGENT, *served(server))
    assert code == 0
    return screen, server.requests


def test_the_author_is_told_what_it_lost_and_the_diff_is_shown(desk):
    screen, requests = compile_without_the_policy(desk)
    assert f"- {PRIVATE}" in requests[1]["messages"][-1]["content"]
    assert Path("out/prompt.md").read_text().startswith(POLICY)
    assert f"+{scripted.DECLINES}" in screen
    assert "1 revision removed unrelated instructions" in screen


def test_the_user_may_allow_dropping(desk):
    screen, _ = compile_without_the_policy(desk, "--allow-dropping")
    assert Path("out/prompt.md").read_text() == scripted.GOOD
    assert f"-2. {PRIVATE}" in screen
