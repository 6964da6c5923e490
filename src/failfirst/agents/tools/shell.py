"""The tool that runs a shell command in the sandbox.

A model, also called the agent, uses it while writing a test or a fix. A workspace is the throwaway
copy of the project in which the model works.
"""

import functools
from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Refusal
from failfirst.languages.project import PYTHON
from failfirst.workspace.process import Finished
from failfirst.workspace.workspace import Workspace

_MAX_COMMAND_BYTES = 100_000
_KEPT_CHARACTERS = 8000


class ShellTool:
    """Its method `shell` is the tool. No command may outlast the agent's `seconds_left`."""

    def __init__(self, workspace: Workspace, seconds_left: Callable[[], float]) -> None:
        self._workspace, self._seconds_left = workspace, seconds_left

    def shell(
        self,
        command: str,
        timeout: Annotated[float, Field(gt=0, description="Seconds.")] = 60,
    ) -> str:
        """Run a shell command at the root of a throwaway copy of the repository. `python` is the
        project's. Files last from one command to the next; the directory and variables do not.
        Output past 16,000 characters loses its middle."""
        if "\0" in command or len(command.encode(errors="replace")) > _MAX_COMMAND_BYTES:
            raise Refusal("That command is too long, or holds a NUL character.")
        script = 'if [ -x /bin/bash ]; then exec /bin/bash -c "$1"; else exec /bin/sh -c "$1"; fi'
        seconds = max(0.1, min(timeout, self._seconds_left()))
        done = self._workspace.run(["/bin/sh", "-c", script, "sh", command], seconds=seconds)
        output = done.output.strip()
        if len(output) > 2 * _KEPT_CHARACTERS:
            head, tail = output[:_KEPT_CHARACTERS], output[-_KEPT_CHARACTERS:]
            output = f"{head}\n[... cut: print less at a time to see this part ...]\n{tail}"
        return f"{output}\n[{_ending(done, timeout, seconds)}]".lstrip()


def worded_for(language_name: str, shell: Callable[..., str]) -> Callable[..., str]:
    """Return a shell tool whose description speaks of `python` only to a Python project."""
    if language_name == PYTHON:
        return shell

    @functools.wraps(shell)
    def reworded(**arguments: object) -> str:
        return shell(**arguments)

    reworded.__doc__ = without_python(shell.__doc__ or "")
    return reworded


def without_python(description: str) -> str:
    """Return a tool's description as it should read for a project in another language."""
    return description.replace("`python` is the", "The toolchain is the")


def _ending(done: Finished, timeout: float, allowed: float) -> str:
    """Say how a command ended. `allowed` is its `timeout`, or the agent's time if that is less."""
    if not done.stopped:
        return f"exit {done.exit_code}"
    if done.stopped != "time":
        return f"stopped at its {done.stopped} limit"
    if done.seconds < allowed:  # the workspace has a limit of its own
        return f"stopped after {done.seconds:.0f} s, the most that any command may take here"
    if allowed < timeout:
        return f"stopped after {allowed:.1f} s, which was all the time that you had left"
    return f"stopped at its `timeout` of {timeout:g} s; give a larger one to wait longer"
