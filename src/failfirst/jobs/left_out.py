"""Stopping with a clear error when a patch needs a file that failfirst withheld as a secret.

Tests run in a copy of the project, called the base. An untracked file whose name looks like a
secret, such as `key.pem`, is left out of that copy and listed in `base.secrets`. If the patch's
code opens that file, its tests fail, and an honest fix would be refused with no reason given. So
`check` and `fix` look for such references first.
"""

import re
import shlex
from pathlib import PurePosixPath

from failfirst.errors import InputError
from failfirst.judge.edits import edits_of
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes

# Keeps `key.pem` from matching in `key.pem2` or `key.pem.example`.
_END_OF_NAME = r"(?![\w-]|\.\w)"


def require_no_left_out_file(base: Base, changes: Changes) -> None:
    """Raise InputError if a line that `changes` adds refers to one of the base's `secrets`."""
    missing = [path for path in base.secrets if path not in changes and path not in base.paths]
    if not missing:
        return
    present = {PurePosixPath(path).name for path in (*base.paths, *changes)}
    patterns = {path: _reference_to(path, present) for path in missing}
    for edit in edits_of(base, changes):
        for number in sorted(edit.added):
            line = edit.line(number)
            if needed := [path for path, pattern in patterns.items() if pattern.search(line)]:
                raise InputError(
                    f"{edit.path}:{number} refers to {', '.join(needed)}, which the tests cannot "
                    "read: failfirst leaves out a new file whose name looks like a secret.",
                    _next_step(base, needed),
                )


def _reference_to(path: str, present: set[str]) -> re.Pattern[str]:
    """Return a pattern that matches code which refers to the file at `path`.

    `present` holds the names of the files that tests can read. If one of those has the same name as
    this file, the name alone is ambiguous, and only the whole path matches.
    """
    file = PurePosixPath(path)
    if file.name in present:
        return re.compile(rf"(?<![\w.-]){re.escape(path)}{_END_OF_NAME}")
    # A name with no dot, such as `credentials`, is also an ordinary word.
    start = r"(?<![\w.)\]-])" if "." in file.name else r"""(?<=["'/])"""
    ways = [start + re.escape(file.name)]
    if file.suffix:  # as in glob("*.pem") and f"{name}.pem"
        ways.append(r"""[*}"']""" + re.escape(file.suffix))
    return re.compile(f"({'|'.join(ways)}){_END_OF_NAME}")


def _next_step(base: Base, paths: list[str]) -> str:
    """Tell the user how to get these files into the workspace, or how to do without them."""
    checkout = base.checkout
    if checkout.is_repository:
        add = shlex.join(["git", "add", "--", *paths])
        include = f"run `{add}` in {checkout.root}"
    else:
        include = "add it in the patch, or rename it"
    return (
        f"If it holds no real secret, {include}. If it does, list it in .gitignore, and the tests "
        "will run without it."
    )
