"""What a new user sees first: each command's example, the version, and colour."""

import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

from failfirst.cli.app import app, run

FAILFIRST = str(Path(sys.executable).with_name("failfirst"))
STORED = Path(__file__).parents[1] / "runs/format-1-fix"
ROOT = typer.main.get_command(app)
_STYLE = re.compile(rb"\x1b\[([0-9;]*)m")


def below(command, words):
    yield pytest.param(command, words, id=" ".join(words))
    for name, each in getattr(command, "commands", {}).items():
        yield from below(each, [*words, name])


def parse(words):
    """As far as the program goes before it calls the command. Raises on a wrong word."""
    command, name, rest = ROOT, words[0], words[1:]
    while rest and rest[0] in getattr(command, "commands", {}):
        command, name, rest = command.commands[rest[0]], rest[0], rest[1:]
    context = command.make_context(name, rest)
    assert not context.args
    assert not hasattr(command, "commands") or command.invoke_without_command


@pytest.mark.parametrize(("command", "words"), list(below(ROOT, ["failfirst"])))
def test_each_help_has_an_example_that_parses(command, words, capsys):
    examples = re.findall(r"Example: (.+)", command.help)
    assert examples
    for example in examples:
        typed = shlex.split(example.partition(" > ")[0])
        typed = typed[typed.index("failfirst") :]
        assert typed[: len(words)] == words
        parse(typed)
    assert run([*words[1:], "--help"]) == 0
    shown = _STYLE.sub(b"", capsys.readouterr().out.encode()).decode()
    assert "".join(examples[0].split()) in "".join(shown.split())
    assert "<bool>" not in shown


@pytest.mark.parametrize("line", ["repro", "repro a b", "check --colour", "prompt lnit spec.yaml"])
def test_a_wrong_example_would_not_parse(line):
    with pytest.raises((typer.TyperException, AssertionError)):
        parse(["failfirst", *line.split()])


def test_a_group_alone_prints_its_help_and_no_empty_error(capsys):
    assert run(["prompt"]) == 2
    shown = capsys.readouterr()
    assert ("lint" in shown.out, shown.err) == (True, "")


def test_the_version_is_the_installed_one(capsys):
    assert run(["--version"]) == 0
    assert capsys.readouterr().out == f"failfirst {version('failfirst')}\n"


def colours_on_a_terminal(arguments, **variables):
    screen, terminal = pty.openpty()
    env = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    env |= {"TERM": "xterm-256color", **variables}
    shown = b""
    with subprocess.Popen([FAILFIRST, *arguments], stdout=terminal, stderr=terminal, env=env):
        os.close(terminal)
        with suppress(OSError):  # how a terminal says that its program has ended
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert shown
    return {int(n) for style in _STYLE.findall(shown) for n in style.split(b";") if int(n) >= 30}


@pytest.mark.install
@pytest.mark.parametrize("arguments", [["show", STORED], ["check", "--help"], ["--wrong"]])
def test_no_color_is_obeyed(arguments):
    assert colours_on_a_terminal(arguments)
    assert not colours_on_a_terminal(arguments, NO_COLOR="1")
