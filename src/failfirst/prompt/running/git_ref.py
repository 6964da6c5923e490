"""For --against-ref: reads a prompt, spec or test file as it was at an earlier git commit.

The files are copied out of git's history, so the user's checkout is not changed.
"""

from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.running.versions import PROMPT, TOOLS
from failfirst.prompt.suite.reading import TESTS
from failfirst.workspace.git import GitError, git, line


def copy_from_ref(ref: str, path: Path, destination: Path) -> Path:
    """Write what `path` held at `ref` into the new folder `destination`, and return the copy.

    `path` is a file or a run's folder. If it did not exist then, neither does the copy.
    Raises InputError if `path` is not in a git checkout that has `ref`.
    """
    path = path.resolve()
    root, commit = _find_commit(ref, path if path.is_dir() else path.parent)
    copy = destination / path.name
    if path.is_dir():
        copies = {path / name: copy / name for name in (PROMPT, TOOLS, TESTS)}
    else:
        copies = {path: copy}
    for original, target in copies.items():
        content = _content(root, commit, original.relative_to(root))
        if content is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
    return copy


def _find_commit(ref: str, folder: Path) -> tuple[Path, str]:
    """Return the root of the checkout that holds `folder`, and the commit that `ref` names."""
    try:
        root = Path(line(git(folder, "rev-parse", "--show-toplevel", users_config=True)))
    except GitError as error:
        raise InputError(
            f"--against-ref cannot read the history of {folder}: {error.complaint}",
            "Keep the prompt and the tests in git, or give a finished run as --against.",
        ) from None
    try:
        arguments = ("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        return root, line(git(root, *arguments, users_config=True))
    except GitError:
        raise InputError(
            f"{root} has no commit {ref!r}.", "Check the name. In a shallow clone, fetch it first."
        ) from None


def _content(root: Path, commit: str, path: Path) -> bytes | None:
    """Return a file's bytes at a commit, or None if there was no such file."""
    request = bytes(Path(f"{commit}:{path}")) + b"\n"
    arguments = ("cat-file", "--batch", "--follow-symlinks")
    header, _, rest = git(root, *arguments, stdin=request, users_config=True).partition(b"\n")
    is_file = header.split()[1:2] == [b"blob"] and not header.endswith(b" missing")
    return rest.removesuffix(b"\n") if is_file else None
