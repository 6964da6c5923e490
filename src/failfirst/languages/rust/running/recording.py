"""Having `cargo test` build the tests and write down how it would start them.

cargo's own commands are needed as they are: each has its package's folder, and variables such as
CARGO_MANIFEST_DIR and the library path.
"""

import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from failfirst.languages.rust.running.cargo import Cargo, Message
from failfirst.languages.rust.running.folders import WorkFolder
from failfirst.workspace.process import Finished, ShouldStop
from failfirst.workspace.workspace import Workspace

# The shell drops variables such as CARGO_BIN_EXE_my-tool, which /proc still has.
_RECORD = r"""
{ printf '%s\0' "$PWD" "$#" "$@"; cat /proc/$$/environ 2>/dev/null || env -0; printf '\0'; } \
    >>"${0%/*}/commands"
"""
# A build script may call rustdoc too, and gets the real one.
_RECORD_RUSTDOC = """
set -- {rustdoc} "$@"
case " $* " in *" --test-run-directory "*) ;; *) exec "$@" ;; esac
"""
_NOT_FOR_TESTS = ("RUSTDOC", "CARGO_MAKEFLAGS", "CARGO_BUILD_BUILD_DIR", "PWD", "OLDPWD", "_")


@dataclass(frozen=True)
class RecordedCommand:
    """One test program, or one call of rustdoc for a library's doctests."""

    cwd: str
    argv: tuple[str, ...]
    variables: tuple[str, ...]
    """Each is NAME=VALUE."""


@dataclass(frozen=True)
class Recorded:
    process: Finished
    messages: list[Message]
    """What cargo reported: each compiler error, and each file that was built."""
    commands: list[RecordedCommand]


def build_and_record(
    cargo: Cargo, workspace: Workspace, selection: Sequence[str], should_stop: ShouldStop | None
) -> Recorded:
    """Run the suite's command with the options in `selection`, such as `--lib`. No test runs."""
    work = WorkFolder.of(workspace)
    rustdoc = _RECORD_RUSTDOC.format(rustdoc=shlex.quote(str(cargo.compiler.rustdoc)))
    for name, script in (("record", _RECORD), ("rustdoc", rustdoc + _RECORD)):
        path = work.cleared(name)
        path.write_text(f"#!/bin/sh{script}")
        path.chmod(0o755)
    work.cleared("commands")

    runner = f"target.{cargo.compiler.host}.runner={json.dumps(str(work.theirs / 'record'))}"
    arguments = ["--config", runner, "--message-format", "json", "--no-fail-fast", *selection]
    arguments += [*cargo.suite.options, "--", *cargo.suite.harness_options]
    env = {"RUSTDOC": str(work.theirs / "rustdoc")}
    process, messages = cargo.run(workspace, "test", arguments, env=env, should_stop=should_stop)
    return Recorded(process, messages, read_commands(work.read("commands")))


def read_commands(data: bytes) -> list[RecordedCommand]:
    """Read what the script wrote: for each command its folder, its number of words, those words,
    its variables and an empty word, each ended by a NUL. A damaged command ends the list."""
    words = os.fsdecode(data).split("\0")[:-1]
    commands = []
    while len(words) > 2 and words[1].isdecimal():
        end_of_argv = 2 + int(words[1])
        if end_of_argv == 2 or "" not in words[end_of_argv:]:
            break
        end = words.index("", end_of_argv)
        variables = (v for v in words[end_of_argv:end] if v.split("=")[0] not in _NOT_FOR_TESTS)
        commands.append(RecordedCommand(words[0], tuple(words[2:end_of_argv]), tuple(variables)))
        words = words[end + 1 :]
    return commands
