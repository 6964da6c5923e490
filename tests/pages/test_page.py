"""What `show` says of every kind of run, in each of its forms."""

import html
import json
import re
import shutil
import sys
from html.parser import HTMLParser

import pytest
import verdicts
from gallery import KINDS, bench_run, edited, ended_by, shown, with_hostile_text
from verdicts import FIXED, checked, with_even_test

from failfirst.cli.app import run
from failfirst.errors import ModelError
from failfirst.judge.bundle import Bundle
from failfirst.judge.seal import marked_as_by_client
from failfirst.judge.sealed import sealed_patch
from failfirst.pages.page import run_page
from failfirst.runs.check_record import Change, Tampering, Trouble
from failfirst.runs.folder import RunFolder, read_run
from failfirst.runs.wording import headline

SOURCE = "more_itertools/more.py"
FORMS = [[], ["--format", "markdown"], ["--json"], ["--html"]]
# A page's answer, then what it must go on to say, in this order.
STORIES = {
    "repro": ["Reproduced", "I expected", "class SplitAfterTests", "Fails here", "Lists differ"],
    "fix": ["Proven", "def test_max_split_used_up", "Lists differ", SOURCE, "Passes", "Requests"],
    "check": [
        "Proven",
        "def test_max_split_used_up",
        "Lists differ",
        SOURCE,
        "Passes",
        "on purpose",
    ],
    "fix, troubled": [
        *("Regression", "It gave up.", "chosen passes fails 100.0%", "upheld", "Too strict."),
        *("a to b", "It was right.", "test_far", "Broken test_old", "Rewritten", "test_red"),
    ],
    "review": [
        *("Differs", "1. stats/averages.py:6", ">>> median(values)", "Before 2", "After Attribute"),
        *("failfirst pin RUN 1", "return None", "40 calls", "cannot be copied", "Minor"),
        *("The change", "values.sort()", "Difference 1", "Untested", "The existing tests"),
    ],
    "prompt tests": ["The tests are ready", "Branches 6 of 6", "START 14 tests", "The suite"],
    "prompt run": [
        "4 of 14 tests failed",
        "0 of 4 pass",
        "user Refund K-9014.",
        "Newly failing declines",
    ],
    "prompt compile": ["Compiled", "START 14 of 14 pass", "TONE", "no test", "+ Decline orders"],
    "prompt mutate": [
        "The tests missed 1 of 1",
        "Not caught VOUCHER",
        "+ Offer a voucher.",
        "This test would catch it",
    ],
    "prompt evolve": [
        "Compiled for the new spec",
        "Old tests",
        "HAND_OVER",
        "changed policy:WINDOW",
    ],
    "bench fix": ["The benchmark finished", "Resolved: 41.7%", "task-5", "wrongly proven"],
    "train tasks": ["The tasks are made", "train.jsonl 40"],
    "train sft": ["Trained", "Steps 40", "Loss 0.05 at step 40", "seed = 0"],
    "train rl": ["Trained", "Mean reward 0.45 at step 7", "Share right 44%"],
    "train eval": ["The evaluation finished", "after it 33.3%", "It never submitted."],
}


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))

    def values(self, name):
        return [attributes[name] for _, attributes in self.found if name in attributes]


def words(page):
    """From the answer on."""
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page[page.index("<h1>") :])).split())


def page_of(folder):
    code, page = shown("show", folder, "--html")
    assert code == 0
    return page


def in_order(text, parts):
    return re.match(".*".join(map(re.escape, parts)), text)


@pytest.mark.parametrize("kind", KINDS)
def test_the_answer_comes_first_and_then_its_grounds(runs, kind):
    page = page_of(runs[kind])
    assert in_order(words(page), STORIES[kind]), words(page)
    assert not re.search(f"{re.escape(str(runs[kind]))}|hunter2", page)
    elements = Elements(page)
    ids = elements.values("id")
    assert len(ids) == len(set(ids))
    assert set(elements.values("href")) <= {f"#{each}" for each in ids}


@pytest.mark.parametrize("kind", KINDS)
def test_text_and_markdown_handle_every_kind(runs, kind):
    record = read_run(runs[kind])
    (code, text), (other, markdown) = (shown("show", runs[kind], *form) for form in FORMS[:2])
    assert (code, other, runs[kind].name in text.splitlines()[-1]) == (0, 0, True)
    if record.command == "prompt run":
        assert markdown.startswith("### failfirst: 4 new failures.\n\n| Outcome |")
    else:
        assert markdown.startswith(f"### failfirst: {headline(record).text}\n\n```text\n")
    assert not re.search(f"{re.escape(str(runs[kind]))}|hunter2", markdown)
    assert not re.search("(?m)^(Run|Saved in|To apply it) ", markdown)
    if kind.startswith("train"):
        assert f"{kind}: finished" in markdown


@pytest.mark.parametrize(
    ("kind", "error"),
    [*((kind, ModelError("No reply.", "Wait.")) for kind in KINDS), ("fix", KeyboardInterrupt())],
)
def test_a_run_that_ended_badly_has_no_answer(runs, tmp_path, kind, error):
    late = ended_by(error, runs[kind], tmp_path / "late")
    with pytest.raises(type(error)), RunFolder(tmp_path / "early", kind.partition(",")[0], ""):
        raise error
    for folder in (late, tmp_path / "early"):
        (code, text), (_, markdown) = (shown("show", folder, *form) for form in FORMS[:2])
        reason, page = read_run(folder).reason, words(page_of(folder))
        assert (code, reason in text, reason in markdown) == (0, True, True)
        assert in_order(page, ["No answer", reason])
        assert markdown.startswith("### failfirst: No answer")
        assert not re.search("Proven:|After Passes", text + markdown + page)


def test_a_run_under_way_and_then_killed(tmp_path):
    with RunFolder(tmp_path / "live", "fix", "# It is slow") as live:
        live.emit("phase", name="explore")
        assert in_order(words(page_of(live.path)), ["Still running", "so far", "explore"])
        killed = shutil.copytree(live.path, tmp_path / "killed")
    with (killed / "events.jsonl").open("a") as log:
        log.write('{"kind": "pha')
    assert in_order(words(page_of(killed)), ["No answer", "killed", "explore"])


@pytest.mark.parametrize(
    ("kind", "name", "old", "new"),
    [
        ("repro", "test.patch", "END", "FIN"),
        ("check", "test.patch", "END", "FIN"),
        ("check", "checked.patch", "\n+ ", "\n+ #"),
        ("fix", "test.patch", "END", "FIN"),
        ("fix", "run.json", '"trigger": "', '"trigger": "not '),
        ("fix", "fix.patch", "\n+ ", "\n+ #"),
        ("fix", "fix.patch", None, None),
        ("prompt tests", "tests.yaml", "K-9013", "K-1"),
        ("prompt compile", "tests.yaml", "K-9013", "K-1"),
        ("prompt compile", "tests.yaml", None, None),
    ],
)
def test_no_form_gives_the_answer_of_a_changed_run(runs, tmp_path, kind, name, old, new):
    file = shutil.copytree(runs[kind], tmp_path / "run") / name
    if old:
        file.write_text(file.read_text().replace(old, new))
    else:
        file.unlink()
    for form in FORMS:
        code, said = shown("show", file.parent, *form)
        assert code == 2
        assert not re.search('(?i)proven|reproduced|sealed[.]|compiled|"[^"]* good"', said)
    assert words(said).startswith("The seal is broken.")


@pytest.mark.parametrize("kind", KINDS)
def test_hostile_text_is_only_text(runs, tmp_path, kind):
    page = run_page(with_hostile_text(runs[kind], tmp_path / "run"))
    elements = Elements(page)
    assert "<script>document.title" in words(page)
    assert not {"script", "img"} & {tag for tag, _ in elements.found}
    assert ('class="tree"' in page) == kind.startswith("prompt")
    assert "evil" not in str(elements.found)
    assert not re.search("[\u202e\x1b]|<!--", page)
    assert "{{ 7 * 7 }}\u2039U+202E\u203a" in page


@pytest.mark.verdicts
def test_a_real_check_is_shown_until_its_patch_changes(stats_repo, tmp_path):
    out = tmp_path / "out"
    checked(stats_repo, {verdicts.SOURCE: FIXED, verdicts.TESTS: with_even_test()}, out=out)
    story = ["Proven: a test fails", "def test_even", "assert 20 == 15", "ordered, middle"]
    assert in_order(words(page_of(out)), story)
    (out / "checked.patch").write_text("")
    assert shown("show", out)[0] == 2


def test_findings_are_marked_on_their_lines(runs, tmp_path):
    with edited(runs["check"], tmp_path / "run") as record:
        strength = record.check.strength
        strength.score = 0.5
        strength.survivors = [Change(file=SOURCE, line=1394, text="`buf` becomes `None`")]
        strength.never_ran = [Change(file=SOURCE, line=9, text="far away")]
    fix = words(page_of(tmp_path / "run")).partition("The fix +")[2]
    assert re.search(r"1394 \+ [^+]* No test catches this mistake buf becomes None 1395", fix)
    assert f"No test runs this line {SOURCE}:9 far away" in fix


@pytest.mark.parametrize(
    ("verdict", "finding", "link"),
    [
        ("tampered", {"tampering": [Tampering(file=SOURCE, reason="It peeks.")]}, "Not trusted"),
        ("not_fixed", {"still_failing": [Trouble(test="t", detail="fails")]}, "Fails"),
        ("flaky", {"flaky": [Trouble(test="t", detail="varies")]}, "Flaky"),
        ("unproven", {"witnesses": []}, "No pass shown"),
    ],
)
def test_the_chain_breaks_where_the_verdict_does(runs, tmp_path, verdict, finding, link):
    with edited(runs["check"], tmp_path / "run") as record:
        record.status, record.verdict = "not_proven", verdict
        record.check = record.check.model_copy(update=finding)
    page = words(page_of(tmp_path / "run"))
    assert f"After {link}" in page
    assert "passed with it" not in page


def test_the_limits_of_a_proof_stand_beside_it(runs, tmp_path):
    with edited(runs["fix, troubled"], tmp_path / "run") as record:
        record.status = record.verdict = "proven"
        record.evidence, record.oracle, old = "author", "crash_only", record.check.existing
        old.broken, old.files = [], 90
    header = words(page_of(tmp_path / "run").partition("</header>")[0])
    assert in_order(
        header, ["Proven", "may have written it", "a crash is gone", "2 of 90 files", "1 old test"]
    )
    assert "none broke" not in header


@pytest.mark.parametrize(
    ("test_by_client", "repairer", "evidence", "parts"),
    [
        (True, "by_client", "author", ["Sealed, not independent", "gave both", "MCP client too"]),
        (False, "by_client", "independent", ["Test Sealed Before", "Fix by an MCP client Model"]),
        (False, "by_agent", "independent", ["is not counted", "Fix by the command of --agent"]),
    ],
)
def test_it_says_who_wrote_what(runs, tmp_path, test_by_client, repairer, evidence, parts):
    with edited(runs["fix"], tmp_path / "run") as record:
        if test_by_client:
            bundle = Bundle(sealed_patch(record), record.test.command, record.test.contract)
            record.test = marked_as_by_client(bundle, record.test)
        record.repair, record.evidence = record.repair.model_copy(update={repairer: True}), evidence
    assert in_order(words(page_of(tmp_path / "run")), ["Proven", *parts])


def test_the_tree_is_coloured_by_its_tests_and_drawn_only_from_their_spec(runs, tmp_path):
    folder = shutil.copytree(runs["prompt run"], tmp_path / "run")
    page = page_of(folder)
    branches = re.findall(r'<li class="(\w+)"><div class="branch">\s*<p><code>(.*?)<', page)
    assert [when for tone, when in branches if tone == "bad"] == [
        "is_down == false and days &gt; 30"
    ]
    assert re.findall(r'class="node (\w+)"', page) == ["warning", "warning", "good"]
    spec = folder / "spec.json"
    spec.write_text(spec.read_text().replace("> 30", "> 31"))
    assert "no tree to draw" in page_of(folder)


def test_a_link_in_a_strangers_run_is_not_followed(runs, tmp_path):
    (tmp_path / "secret").write_text("a private word")
    folder = shutil.copytree(runs["prompt compile"], tmp_path / "run")
    (folder / "prompt.md").unlink()
    (folder / "prompt.md").symlink_to(tmp_path / "secret")
    assert "a private word" not in page_of(folder)


def test_a_huge_run_makes_a_page_that_opens_and_keeps_its_findings(runs, tmp_path):
    with edited(runs["check"], tmp_path / "run") as record:
        record.report, record.notes = "long " * 10**5, [f"note {n}" for n in range(5000)]
    file = tmp_path / "run/checked.patch"
    noise = "".join(f"+++ b/{n}.txt\n@@ -0,0 +1,900 @@\n" + "+x\n" * 900 for n in range(20))
    file.write_text(noise + file.read_text())
    record.check.strength.survivors = [Change(file=SOURCE, line=1394, text="mutated")]
    page = run_page(record)
    assert len(page) < 600_000
    assert in_order(words(page), ["Proven", "more characters", "mutated 1395", "more lines left"])


def test_a_comparison_plots_each_change_on_its_side_of_zero(runs, tmp_path):
    better = bench_run(tmp_path / "<i>better", resolved=range(12))
    _, page = shown("bench", "compare", runs["bench fix"], better, "--html")
    assert in_order(words(page), ["3 measures moved", "Resolved +58.3%", "to <i>better"])
    points = re.findall(
        r'scope="row">([^<]*) <small>.*?class="whisker (.*?)".*?cx="(.*?)%', page, re.S
    )
    places = {label: (kind, float(place)) for label, kind, place in points}
    assert places["Resolved"] == ("paired", pytest.approx(50 + 50 * 7 / 12 / 0.8, abs=0.01))
    assert places["Tests apply"] == ("paired hollow", 50)
    assert places["Wrong, of those proven"][1] < 50


def test_json_outranks_html_and_a_terminal_gets_no_page(runs, capsys, monkeypatch):
    assert json.loads(shown("show", runs["fix"], "--html", "--json")[1])["verdict"] == "proven"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run(["show", str(runs["fix"]), "--html"]) == 2
    out, error = capsys.readouterr()
    assert (out, "> report.html" in error) == ("", True)
