"""Running git, apart from the user's settings, and decoding what it prints."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from failfirst.errors import SetupError


class GitError(SetupError):
    """git exited with an error. `complaint` is what it printed."""

    def __init__(self, complaint: str) -> None:
        super().__init__(f"git failed: {complaint}", "Fix what git reports, then run again.")
        self.complaint = complaint


def git_environment(*, users_config: bool = False) -> dict[str, str]:
    """Return the variables to run git with.

    The user's git settings are left out, as they must not shape our patches. Ask for `users_config`
    to read the user's own checkout, where those settings decide what is ignored.
    """
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    # Without optional locks, git never refreshes the user's index.
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    if users_config:
        return env | {k: v for k, v in os.environ.items() if k.startswith("GIT_CONFIG_")}
    nowhere = {"HOME": os.devnull, "XDG_CONFIG_HOME": os.devnull}
    return env | nowhere | {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


def git(
    folder: Path,
    *arguments: str | Path,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    users_config: bool = False,
    accept: tuple[int, ...] = (0,),
) -> bytes:
    """Run git in `folder` and return its output. An exit code not in `accept` is a GitError."""
    try:
        done = subprocess.run(
            # A repository's own configuration could name any program as its file monitor.
            ["git", "-c", "core.fsmonitor=false", "-C", folder, *arguments],
            input=stdin,
            capture_output=True,
            env=git_environment(users_config=users_config) | dict(env or {}),
            check=False,
        )
    except FileNotFoundError as error:
        raise SetupError("git is not on PATH.", "Install git, then run again.") from error
    if done.returncode not in accept:
        raise GitError(done.stderr.decode(errors="replace").strip())
    return done.stdout


def line(output: bytes) -> str:
    """Decode git's one-line answer."""
    return os.fsdecode(output.removesuffix(b"\n"))


def nul_separated(output: bytes) -> list[str]:
    """Decode the list that git prints with -z."""
    return [os.fsdecode(item) for item in output.split(b"\0")[:-1]]
