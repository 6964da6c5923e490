"""The pre-commit hook: `failfirst review` of what is staged, against HEAD.

`.pre-commit-hooks.yaml` runs this module, and its arguments are options of `review`. A plain
`review` would not do, because it counts untracked files as a part of the change.
"""

import os
import sys
import tempfile
from pathlib import Path

from failfirst.cli.app import run
from failfirst.cli.interrupts import unwind_on_signals
from failfirst.workspace.git import git

_HOW_TO_ACCEPT = (
    "If this change of behaviour is intended, commit it with: FAILFIRST_ACCEPT_CHANGED=1 git commit"
)


def main(options: list[str]) -> int:
    """Review the commit that is being made in the working folder, and return the exit code."""
    root = Path.cwd()
    if not _exists(root, "HEAD"):
        print("Not reviewed: the first commit has nothing to be compared with.")
        return 0
    if _exists(root, "MERGE_HEAD"):
        print("Not reviewed: a merge would show the other branch's work as yours.")
        return 0
    patch = _staged_patch(root)
    if not patch:  # as under `pre-commit run --all-files`
        print("Not reviewed: nothing is staged.")
        return 0
    with tempfile.TemporaryDirectory(prefix="failfirst-hook-") as folder:
        file = Path(folder, "staged.patch")
        file.write_bytes(patch)
        code = run(["review", "--base", "HEAD", "--patch", str(file), *options])
    if code == 1:
        print(f"\n{_HOW_TO_ACCEPT}")
    return code


def _exists(root: Path, ref: str) -> bool:
    """Return True if git knows a commit by this name."""
    arguments = ["rev-parse", "--quiet", "--verify", ref]
    return bool(git(root, *arguments, users_config=True, accept=(0, 1)))


def _staged_patch(root: Path) -> bytes:
    """Return what the commit that is being made changes, as a patch."""
    # `git commit --all` and `git commit PATH` stage their files in an index of their own.
    variables = {}
    if index := os.environ.get("GIT_INDEX_FILE"):
        variables["GIT_INDEX_FILE"] = index
    arguments = ["diff-index", "--cached", "--patch", "--binary", "--ignore-submodules", "HEAD"]
    return git(root, *arguments, "--", env=variables, users_config=True)


def _leave_the_hooks_environment() -> None:
    """Undo pre-commit's activation of failfirst's own venv, which lacks the project."""
    if os.environ.get("VIRTUAL_ENV") != sys.prefix:
        return
    del os.environ["VIRTUAL_ENV"]
    own_programs = str(Path(sys.prefix, "bin"))
    folders = [folder for folder in os.get_exec_path() if folder != own_programs]
    os.environ["PATH"] = os.pathsep.join(folders)


if __name__ == "__main__":
    _leave_the_hooks_environment()
    unwind_on_signals()
    sys.exit(main(sys.argv[1:]))
