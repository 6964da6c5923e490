import random
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from failfirst.cli.app import run
from failfirst.cli.markdown import as_markdown
from failfirst.runs.bench_record import Bench, TaskResult
from failfirst.runs.folder import read_run
from failfirst.runs.record import record_type
from failfirst.workspace.checkout import _is_printout

TESTS = Path(__file__).parent.parent
STORED = {"repro": "runs/format-1", "fix": "runs/format-1-fix", "prompt": "prompt/format-1"}
PIECES = [
    *("\n", "\n", "\r", " ", "\t", "`", "```", "`" * 300, "~~~", "</details>", "<img src=x>"),
    *("@someone", "#12", "![a](b)", "https://x.example", ":", "::error::x", "#", "##[error]"),
    *("\u200b", "\u00a0", "\x1b[2J", "\u202e", "\udc80", "\x85", "\u2028"),
]


def as_command(record, command):
    """The same run, as the record of another command."""
    return record_type(command).model_validate({**dict(record), "command": command})


def record_of(kind):
    record = read_run(TESTS / STORED.get(kind, STORED["fix"]))
    if kind == "check":
        record = as_command(record, "check")
    elif kind == "bench":
        results = [TaskResult(instance_id="a", repeat=1, status="failed", reason="No disk.")]
        record = as_command(record, "bench repro")
        record.status = "finished"
        record.bench = Bench(
            instances="i", plan="p", subjects=[], settings={}, repeats={"a": 1}, results=results
        )
    return record


def outside_code(markdown):
    tokens = MarkdownIt("commonmark").parse(markdown)
    return [token.content for token in tokens if token.content and token.type != "fence"]


@pytest.mark.parametrize(
    ("kind", "headline", "words"),
    [
        ("repro", "Reproduced", "+class SplitAfterTests"),
        ("fix", "Proven: an independent test fails", "**The fix**"),
        ("prompt", "Compiled: the prompt passed every visible test", "8 of 8 pass"),
    ],
)
def test_show_gives_the_answer_first_and_no_folder(capsys, kind, headline, words):
    assert run(["show", str(TESTS / STORED[kind]), "--format", "markdown"]) == 0
    markdown = capsys.readouterr().out
    assert markdown.startswith(f"### failfirst: {headline}")
    assert words in markdown
    assert STORED[kind] not in markdown


@pytest.mark.parametrize("kind", ["repro", "check", "fix", "prompt", "bench"])
@pytest.mark.parametrize("status", ["error", "interrupted", "running"])
def test_a_run_with_no_answer_says_so(kind, status):
    no_answer = {"status": status, "reason": "The cause.", "verdict": None, "test": None}
    record = record_of(kind).model_copy(update=no_answer)
    markdown = as_markdown(record, b"", b"")
    assert re.search("(?i)no answer|stopped|still running", markdown.partition("\n")[0])
    assert "The cause." in markdown
    assert "failfirst fix --resume" not in markdown


@pytest.mark.parametrize("kind", ["repro", "check", "fix", "prompt", "bench"])
def test_untrusted_text_changes_nothing_outside_a_code_block(kind):
    def rendered(text):
        record = record_of(kind)
        record.reason = record.next_step = record.model = text
        record.notes = [text]
        return as_markdown(record, *[text.encode(errors="replace")] * 2)

    chance, ours = random.Random(8), outside_code(rendered("x"))
    for _ in range(15):
        markdown = rendered("".join(chance.choices(PIECES, k=12)) + "x")
        assert outside_code(markdown) == ours
        assert "`" * 255 not in markdown
        assert not re.search("[\r\x1b\u202e]", markdown)
        assert not re.search(r"(?m)^\s*::|##\[", markdown.replace("\u200b", ""))


@pytest.mark.parametrize("line", ["\U0001f600" * 900, "`" * 39, "::", "x" * 5_000], ids=len)
def test_it_fits_a_comment_and_says_what_is_left_out(line):
    record, text = record_of("fix"), f"{line}\n" * (30_000 // len(line) + 30)
    record.reason = text[:50_000]
    markdown = as_markdown(record, text.encode(), text.encode())
    assert len(markdown.encode()) < 65_536
    assert markdown.count("Lines left out") >= 2
    assert markdown.endswith("</details>\n")


@pytest.mark.parametrize("kind", ["repro", "fix"])
@pytest.mark.parametrize("form", [[], ["--format", "markdown"], ["--json"]], ids=str)
def test_a_saved_printout_is_recognised_so_that_no_agent_reads_it(capsys, tmp_path, kind, form):
    assert run(["show", str(TESTS / STORED[kind]), *form]) == 0
    (file := tmp_path / "saved.txt").write_text(capsys.readouterr().out)
    assert _is_printout(file)


def test_an_ordinary_patch_is_given_byte_for_byte():
    patch = (TESTS / STORED["fix"] / "test.patch").read_bytes()
    tokens = MarkdownIt("commonmark").parse(as_markdown(record_of("fix"), patch, b""))
    assert [token.content for token in tokens if token.info == "diff"] == [patch.decode()]
