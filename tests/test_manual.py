"""The manual's walk-throughs work as they are written, and its links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from chat_server import ChatServer, call, calls, text
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
NAME_A_MODEL = object()
NEW_RULE = "Never refund more than the order's total."


def commands_of(page):
    """Return each command of a page's `console` blocks, with the lines that it should print.

    Where the page tells the reader to name a model, the command is NAME_A_MODEL.
    """
    commands = []
    for token in MarkdownIt().parse(page.read_text()):
        if token.type == "fence" and token.content.startswith("export FAILFIRST_MODEL="):
            commands.append((NAME_A_MODEL, []))
        if token.type == "fence" and token.info == "console":
            for line in token.content.replace("\\\n", "").splitlines():
                if line.startswith("$ "):
                    commands.append((line.removeprefix("$ "), []))
                elif line not in ("", "..."):
                    commands[-1][1].append(line)
    return commands


def follow(name, folder, server=None, failing=()):
    """Type a walk-through's commands, and return the folder that they end in.

    Exactly the commands that end with one of the texts in `failing` must exit with 1.
    """
    shutil.copytree(ROOT / "examples", folder / "examples")
    env = {name: value for name, value in os.environ.items() if not name.startswith("FAILFIRST_")}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Reader", f"GIT_{role}_EMAIL": "reader@example.invalid"}
    for command, expected_lines in commands_of(ROOT / "docs/walkthroughs" / name):
        if command is NAME_A_MODEL:
            env |= {"FAILFIRST_MODEL": "scripted", "FAILFIRST_BASE_URL": server.url}
            continue
        script = f"exec 2>&1; {command}"
        done = subprocess.run(script, shell=True, cwd=folder, env=env, capture_output=True)
        output = done.stdout.decode()
        should_fail = command.endswith(tuple(failing))
        assert done.returncode == int(should_fail), f"{command}\n{output}"
        for line in expected_lines:
            assert line in output, f"{command}\n{output}"
        if entered := re.search(r"\bcd (\S+)$", command):
            folder /= entered[1]
    return folder


@pytest.mark.slow
def test_reviewing_a_pull_request(tmp_path):
    shop = follow("review-a-pull-request.md", tmp_path, failing=["--base main", "unittest"])
    assert "average_price([])" in (shop / "tests/test_prices.py").read_text()


@pytest.mark.slow
def test_fixing_a_bug(tmp_path):
    old = "[share] * people"
    new = "[share + total % people] + [share] * (people - 1)"
    edit = call("edit_file", path="shop/prices.py", old=old, new=new)
    with ChatServer([calls(edit, call("submit", summary="The first pays the rest."))]) as server:
        shop = follow("fix-a-bug.md", tmp_path, server, failing=["tidy-up.patch --tests ../test"])
    assert new in (shop / "shop/prices.py").read_text()


def agent_or_prompt_writer(request):
    """As the writer, add a rule. As the agent, refund what is asked until the prompt has it."""
    if any(tool["function"]["name"] == "revise" for tool in request["tools"]):
        return calls(call("revise", summary="Add a limit.", edits=[{"old": "", "new": NEW_RULE}]))
    messages = request["messages"]
    if "refund" in json.dumps(messages[-2].get("tool_calls", [])):
        return text("I have refunded it.")
    order = re.search(r"Order (\S+)", messages[1]["content"])[1]
    if messages[-1]["role"] == "user":
        return calls(call("get_order", id=order))
    pays_too_much = "$90" in messages[1]["content"] and NEW_RULE not in messages[0]["content"]
    return calls(call("refund", id=order, amount=90 if pays_too_much else 40))


@pytest.mark.slow
def test_testing_an_agent(tmp_path):
    with ChatServer(then=agent_or_prompt_writer) as server:
        agent = follow("test-an-agent.md", tmp_path, server, failing=["--spec spec.yaml"])
    assert NEW_RULE in (agent / "v1/prompt.md").read_text()


def anchors_of(page):
    """Return the anchor that GitHub gives to each heading of a page."""
    tokens = MarkdownIt().parse(page.read_text())
    headings = [tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    tokens = MarkdownIt().enable("table").parse(page.read_text())
    inline = [child for token in tokens for child in token.children or ()]
    links = [token.attrs["href"] for token in inline if token.type == "link_open"]
    broken = []
    for link in links:
        if link.startswith("https://"):
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []
