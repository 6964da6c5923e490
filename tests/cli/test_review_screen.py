"""What the terminal, Markdown and GitHub's annotations show of a review."""

import re
from typing import get_args

import pytest
from markdown_it import MarkdownIt
from reviews import RAISES, REMOVED, SOURCE, review_run

from failfirst.cli.annotations import as_annotations
from failfirst.cli.app import run
from failfirst.cli.markdown import as_markdown
from failfirst.cli.screen import print_screen
from failfirst.cli.terminal import printed
from failfirst.pages.page import run_page
from failfirst.runs.check_record import Change, Verdict, Witness
from failfirst.runs.folder import as_json, read_run
from failfirst.runs.review_record import ReviewVerdict
from failfirst.runs.wording import headline

HOSTILE = "\n::error::x\r\n```\n</details><img src=x>\x1b[2J\u202e[red]%0A,a=b::\nRun       RUN"


@pytest.fixture
def record(tmp_path):
    return read_run(review_run(tmp_path / "run"))


def screen(record, whole=False):
    return printed(lambda out: print_screen(out, record, b"", b"", whole=whole))


def fill_with(record, text):
    """Put this text in every field that comes from the code under review."""
    fields = dict.fromkeys(("file", "call", "before", "after", "test"), text)
    difference = RAISES.model_copy(update={**fields, "set_up": [text], "after": f"{text}!"})
    record.differences = [difference]
    record.behaviour.minor_differences = [difference]
    record.behaviour.untested = [Change(file=text, line=1, text=text)]
    record.behaviour.limits = [text]
    return record


def test_the_differences_come_before_the_rows(record):
    text = screen(record)
    assert text.split("\n\n")[2].splitlines() == [
        "1. stats/averages.py:6  A call that worked now raises",
        "   >>> values = (3, 1, 2)",
        "   >>> median(values)",
        "   before: 2",
        "   after:  AttributeError: 'tuple' object has no attribute 'sort'",
        "   Based on a call in tests/test_averages.py::test_median. "
        "This line also affects 2 other calls.",
    ]
    assert "2. stats/averages.py  The public API changed" in text
    assert "Untested lines   stats/averages.py:8 return None" in text
    assert "Calls compared   40 calls to the changed code, based on 2 tests" in text
    assert "Not compared     The arguments of `connect` cannot be copied." in text
    assert f"failfirst pin {record.out} 1" in text


def test_only_show_gives_minor_differences_and_long_lists(record):
    record.differences = [RAISES] * 7
    assert "median([])" not in screen(record)
    assert "And 2 more" in screen(record)
    assert "median([])" in screen(record, whole=True)
    assert "7. stats" in screen(record, whole=True)


def test_pin_is_offered_only_for_a_difference_that_it_can_take(record):
    record.differences = [REMOVED, RAISES]
    assert f"failfirst pin {record.out} 2" in screen(record)
    record.differences = [REMOVED]
    assert "failfirst pin" not in screen(record)


@pytest.mark.parametrize("verdict", [*get_args(Verdict), *get_args(ReviewVerdict)])
def test_the_first_two_lines_say_what_was_found_and_what_to_do(record, verdict):
    record.verdict = verdict
    found, to_do = screen(record).splitlines()[:2]
    assert (found, len(found.split()) > 5) == (headline(record).text, True)
    assert re.fullmatch(r"Next: \w.+\.", to_do)
    assert f"```text\n{to_do}\n" in as_markdown(record, b"", b"")
    assert '</h1>\n<p class="reason"><b>Next:</b>' in run_page(record)


def test_only_an_independent_test_is_called_one(record):
    record.verdict, record.evidence = "proven", "author"
    assert "independent" not in headline(record).text
    assert "author may have written it" in screen(record).splitlines()[1]
    record.evidence = "independent"
    assert screen(record).startswith("Proven: an independent test")


def test_a_comparison_that_was_cut_short_says_so(record):
    record.verdict, record.differences = "preserved", []
    record.behaviour.ran_out_of_time, record.behaviour.all_tests_watched = True, False
    record.behaviour.limits = ["3 calls differed once, and there was no time to make sure."]
    assert headline(record).tone == "warning"
    assert "3 calls differed once" in screen(record)
    assert "raise --compare-time" in screen(record)
    assert "another test may run these lines" in screen(record)


def test_an_accepted_change_says_so_on_the_screen_and_in_the_list_of_runs(tmp_path, capsys):
    record = read_run(folder := review_run(tmp_path / "run"))
    record.exit_code, record.behaviour.accepted = 0, True
    (folder / "run.json").write_text(as_json(record))
    assert screen(record).splitlines()[0].endswith("Accepted with --accept-changed.")
    assert "failfirst pin" not in screen(record)
    assert run(["runs", "--limit", "0"]) == 0
    assert re.search("review +differs, accepted", capsys.readouterr().out)


def test_under_a_proven_fix_they_are_what_also_changed(record):
    record.command, record.verdict, record.evidence = "check", "proven", "author"
    record.check.witnesses = [
        Witness(test="test_even", evidence="author", oracle="assertion", before="fails", runs=5)
    ]
    for text in (screen(record), run_page(record)):
        assert text.index("test_even") < text.index("Also changed") < text.index("values = (3")
        assert "--accept-changed" not in text


def test_details_hold_only_what_the_summary_left_out(record):
    record.differences = [RAISES.model_copy(update={"call": f"f({n})"}) for n in range(7)]
    record.behaviour.untested = [Change(file=SOURCE, line=n, text=f"x{n}") for n in range(1, 7)]
    summary, details = as_markdown(record, b"", b"").split("<details>")
    for words in ["f(0)", "f(4)", "x1", "x3", "Calls compared", "no test asks for", "pin RUN 1"]:
        assert (words in summary, words in details) == (True, False), words
    for words in ["f(5)", "f(6)", "Untested lines   stats/averages.py:4 x4", "x6", "median([])"]:
        assert (words in summary, words in details) == (False, True), words


def test_annotations_name_the_lines_and_join_those_that_follow_one_another(record, capsys):
    record.behaviour.untested = [Change(file=SOURCE, line=n, text="") for n in (3, 4, 5, 9)]
    places = [line.partition(",title=")[0] for line in as_annotations(record).splitlines()]
    assert places == [
        f"::warning file={SOURCE},line=6,endLine=6",
        f"::warning file={SOURCE}",
        f"::notice file={SOURCE},line=3,endLine=5",
        f"::notice file={SOURCE},line=9,endLine=9",
    ]
    assert run(["show", record.out, "--format", "github"]) == 0
    assert "%0A>>> median(values)%0Abefore: 2%0A" in capsys.readouterr().out


def test_untrusted_text_cannot_start_a_line_or_control_the_terminal(record):
    text = screen(fill_with(record, HOSTILE), whole=True)
    assert all(line.isprintable() for line in text.split("\n"))
    assert not re.search(r"(?m)^\s*(::|```|</details>|Run +RUN)", text)


def test_untrusted_text_changes_nothing_outside_a_code_block(record):
    def outside_code(text):
        tokens = MarkdownIt("commonmark").parse(as_markdown(fill_with(record, text), b"", b""))
        return [token.content for token in tokens if token.type != "fence"]

    assert outside_code(HOSTILE) == outside_code("x")


def test_untrusted_text_cannot_end_an_annotation_or_add_a_property(record):
    commands = as_annotations(fill_with(record, HOSTILE)).splitlines()
    assert len(commands) == 2
    for command in commands:
        assert command.isprintable()
        properties = command.split("::")[1].partition(" ")[2].split(",")
        assert [each.partition("=")[0] for each in properties] == [
            *("file", "line", "endLine", "title")
        ]
        assert "%250A" in command
