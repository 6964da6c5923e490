"""What the `prompt` commands print, what they refuse, and the stored runs that must still open."""

import io
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import desk as scripted
import pytest
from chat_server import ChatServer, call, calls, text
from desk import AGENT, desk_fixture, served
from rich.console import Console

from failfirst.cli.prompt.summary import print_prompt_run
from failfirst.runs.folder import read_run

__all__ = ["desk_fixture"]

STORED = Path(__file__).parents[1] / "prompt" / "format-1"
RUN = "run v1.yaml --tests own.yaml --prompt good.md"


def test_a_stored_suite_keeps_its_seal_and_matches_its_stored_run(desk):
    with ChatServer() as server:  # a seal that no longer held would stop this
        line = "compile --out out"
        more = (STORED / "spec.yaml", "--prompt", STORED, "--tests", STORED)
        compiled = desk.json(line, *map(str, more), *AGENT, *served(server))
    assert (compiled["exit_code"], compiled["prompt"]["seal"]) == (0, read_run(STORED).prompt.seal)
    again = desk.json("run --prompt out --against", str(STORED), *AGENT)
    assert again["prompt"]["comparison"]["not_compared"] == []


def test_the_first_two_lines_give_the_outcome_and_the_next_step(desk):
    Path("a.py").write_text("def reply(messages, tools):\n    return 'Hello.'\n")
    code, screen = desk.text("run v1.yaml --tests own.yaml --agent a.py:reply")
    outcome, next_step, *rest = screen.splitlines()
    assert code == 1
    assert outcome.endswith("tests failed.")
    assert next_step.startswith("Next: read the failures below")
    assert any(line.startswith("FAILED") for line in rest)


def test_a_stored_run_is_printed_whole():
    screen = io.StringIO()
    print_prompt_run(Console(file=screen, width=200), read_run(STORED), whole=True)
    for part in (
        "Compiled",
        "Visible tests      8 of 8 pass",
        "round 1: 8 pass, changes kept",
        "Passed             asks",
    ):
        assert part in screen.getvalue()


def test_the_example_goes_from_init_to_a_run(desk):
    desk.text("init example")
    assert desk.json("tests example/spec.yaml --no-model")["prompt"]["suite"]["rejected"] == []
    Path("idle.py").write_text("def agent(messages, tools):\n    return None\n")
    record = desk.json("run example/spec.yaml --agent idle.py:agent")
    assert {result["status"] for result in record["prompt"]["results"]} == {"failed"}


def test_the_manuals_first_test_can_be_passed(desk):
    manual = (Path(__file__).parents[2] / "docs" / "prompts.md").read_text()
    Path("t.yaml").write_text(manual.split("As `t.yaml`:\n\n```yaml\n")[1].partition("```")[0])
    track = calls(call("track", id="P-7"))
    with ChatServer([text("Which?"), track, track, text("P-7 comes in 3 days.")]) as server:
        code, out = desk.text("run --prompt seed.md --tests t.yaml", *served(server))
    assert (code, out.splitlines()[0]) == (0, "Every test passed.")


def test_what_an_agent_says_stays_text(desk):
    Path("rude.py").write_text(
        "def agent(messages, tools):\n    return '[bold]<a>&\\x1b]0;title\\x07\\x00'\n"
    )
    code, out = desk.text(f"{RUN} --agent rude.py:agent --junit reports/j.xml")
    assert (code, "[bold]<a>&" in out, "\x1b" in out + desk.progress) == (1, True, False)
    assert "0 of 4 pass (0%; 95% interval 0 to 61%)" in out
    assert "[bold]<a>&" in ElementTree.parse("reports/j.xml").find(".//failure").text


def test_files_as_people_save_them_give_the_same_result(desk):
    without = scripted.GOOD.replace(scripted.LOOKS, "")
    Path("good.md").write_text(without, "utf-8-sig", newline="\r\n")
    function = {"name": "get_order", "description": scripted.LOOKS, "parameters": {}}
    Path("t.json").write_text(json.dumps([{"type": "function", "function": function}], indent="\t"))
    assert desk.json(f"{RUN} --tools t.json --out out", *AGENT)["exit_code"] == 0
    assert Path("out/prompt.md").read_bytes() == without.encode()


def test_a_users_file_in_out_is_never_overwritten(desk):
    Path("prompt.md").write_text("Mine.")
    with ChatServer() as server:
        error = desk.json("compile v1.yaml --prompt prompt.md --out .", *served(server))
    assert (error["exit_code"], Path("prompt.md").read_text()) == (2, "Mine.")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (RUN, "There is no agent"),
        ("run --prompt good.md", "There are no tests"),
        ("run --tests own.yaml", "There is no prompt"),
        ("run --prompt gone.md --tests own.yaml", "Cannot read gone.md"),
        ("run --prompt wide.md --tests own.yaml", "not UTF-8"),
        (f"{RUN} --only nope", "`nope` is not a test"),
        (f"{RUN} --agent desk", "does not name a function"),
        (f"{RUN} --agent desk:nope", "has no function"),
        (f"{RUN} --agent desk:model", "does not take two arguments"),
        (f"{RUN} --agent desk:agent --sandbox bubblewrap", "unsandboxed"),
        (f"{RUN} --against nowhere", "Cannot read"),
        (f"{RUN} --junit good.md/j.xml", "Cannot write"),
        (f"{RUN} --rate inf", "--rate"),
        (f"{RUN} --reruns 0", "--reruns"),
        ("compile v1.yaml --agent desk:agent", "needs a model that writes"),
        ("tests odd.yaml", "odd.yaml:6: The input_schema of `get_order` is not a JSON Schema"),
        ("run own.yaml --prompt good.md", "own.yaml holds tests"),
    ],
)
def test_bad_input_is_exit_2_and_leaves_no_folder(desk, line, reason):
    Path("wide.md").write_text("Hello.", "utf-16")
    Path("odd.yaml").write_text(scripted.V1.replace("{type: string}", "{type: text}"))
    error = desk.json(f"{line} --out out")
    assert (error["exit_code"], Path("out").exists()) == (2, False)
    assert reason in error["reason"]


def test_a_run_on_the_users_function_imports_no_model_library(desk):
    code = (
        "import sys; from failfirst.cli.app import run; "
        "run(sys.argv[1:]); assert 'pydantic_ai' not in sys.modules"
    )
    Path("idle.py").write_text("def agent(messages, tools):\n    return None\n")
    command = [sys.executable, "-c", code, "prompt", *RUN.split(), "--agent", "idle.py:agent"]
    assert "4 of 4 tests failed" in subprocess.check_output(command, text=True)
