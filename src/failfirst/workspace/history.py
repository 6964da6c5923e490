"""Reads old versions of files from the git history of the user's repository (the checkout).

`failfirst check --base main` needs the code as it was before the branch's work. `branch_point`
finds that commit, and `changes_back_to` says how to turn today's files into that commit's. The
files are read with `git cat-file`, because `git checkout` would run the repository's hooks and
filters, which are untrusted programs.
"""

import hashlib
import io
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from failfirst.errors import InputError
from failfirst.workspace import files
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.files import File
from failfirst.workspace.git import GitError, git, line, nul_separated

# The file mode that git gives to a submodule's entry in a tree.
_SUBMODULE = "160000"


def branch_point(checkout: Checkout, ref: str) -> str:
    """Return the merge base of `ref` and HEAD: the commit that a pull request is compared with."""
    if checkout.head() is None:
        raise InputError(
            f"{checkout.root} has no commit to compare with.",
            "Give the change as --patch, or commit the code as it was before the fix.",
        )
    try:
        commit = line(
            _git(checkout.root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        )
        return line(_git(checkout.root, "merge-base", commit, "HEAD"))
    except (GitError, ValueError) as error:
        raise InputError(
            f"{ref!r} is not a commit that shares history with HEAD in {checkout.root}.",
            "Give a branch, tag or commit as --base. In a shallow clone, fetch more history.",
        ) from error


def file_at(checkout: Checkout, commit: str, file: Path) -> bytes:
    """Return a file's contents at a commit, or b'' if the commit lacks it."""
    name = f"{commit}:{file.relative_to(checkout.root)}"
    return _git(checkout.root, "cat-file", "blob", name, accept=(0, 128))


def changes_back_to(
    root: Path, commit: str, present: Collection[str], source_suffixes: tuple[str, ...]
) -> dict[str, File | None]:
    """Return the changes that turn the files now in `root` into those of `commit`.

    `present` lists the paths that exist now. The result maps each path that differs to its contents
    at `commit`, or to None if the commit lacks it. A file with a git filter, such as Git LFS, is
    left as it is, unless its name ends in one of the `source_suffixes`.
    """
    # Every present file starts as a deletion, which is dropped if the commit has the file.
    changes: dict[str, File | None] = dict.fromkeys(present)
    differing: dict[str, tuple[str, str]] = {}
    flags = nul_separated(_git(root, "ls-files", "-z", "-t"))
    # A sparse checkout leaves these files out on purpose, so they are not to be brought back.
    sparse = {entry[2:] for entry in flags if entry[0] == "S"}
    for entry in nul_separated(_git(root, "ls-tree", "-r", "-z", "--full-tree", commit)):
        facts, _, path = entry.partition("\t")
        mode, _, object_hash = facts.split()
        path = files.checked(path)
        if mode == _SUBMODULE:
            inside = {p.removeprefix(f"{path}/") for p in changes if p.startswith(f"{path}/")}
            changes = {p: file for p, file in changes.items() if not p.startswith(f"{path}/")}
            if (root / path / ".git").exists():
                inner = changes_back_to(root / path, object_hash, inside, source_suffixes)
                changes |= {f"{path}/{p}": file for p, file in inner.items()}
        elif path in changes or path not in sparse:
            now = files.load(root, path) if path in changes else None
            changes.pop(path, None)
            if now is None or (now.mode, _blob_hash(now)) != (mode, object_hash):
                differing[path] = mode, object_hash
    return changes | _as_checked_out(root, differing, set(present), source_suffixes)


def _as_checked_out(
    root: Path,
    entries: dict[str, tuple[str, str]],
    present: set[str],
    source_suffixes: tuple[str, ...],
) -> dict[str, File | None]:
    """Read files of a commit, and return those that really differ from the files now in `root`.

    `entries` gives each path's mode and blob hash in the commit. Where git converts line endings
    and the present file has CRLF, the commit's version is converted to CRLF before it is compared.
    """
    attributes = _attributes(root, entries)
    setting = line(_git(root, "config", "core.autocrlf", accept=(0, 1)))
    hashes = "".join(f"{blob_hash}\n" for _, blob_hash in entries.values())
    blobs = io.BytesIO(_git(root, "cat-file", "--batch", stdin=hashes.encode()))
    changes: dict[str, File | None] = {}
    for path, (mode, _) in entries.items():
        size = blobs.readline().split()[-1]
        if not size.isdigit():
            raise InputError(f"This clone lacks the base's {path}.", "Fetch the base in full.")
        data = blobs.read(int(size) + 1)[:-1]
        now = files.load(root, path) if path in present else None
        attributes_set = attributes[path]
        if (
            now
            and attributes_set & {"filter", "working-tree-encoding"}
            and not path.endswith(source_suffixes)
        ):
            continue  # as with Git LFS, the commit holds something else than the content
        converts = attributes_set & {"text", "eol"} or setting in ("true", "input")
        if now and converts and b"\r\n" in now.data and not re.search(b"[\r\0]", data):
            data = data.replace(b"\n", b"\r\n")
        if File(data, mode) != now:
            changes[path] = File(data, mode)
    return changes


def _attributes(root: Path, paths: Iterable[str]) -> dict[str, set[str]]:
    """Return the names of the git attributes that are set for each path."""
    found: dict[str, set[str]] = {path: set() for path in paths}
    question = b"".join(os.fsencode(path) + b"\0" for path in found)
    answer = nul_separated(_git(root, "check-attr", "-z", "--all", "--stdin", stdin=question))
    for path, name, value in zip(answer[::3], answer[1::3], answer[2::3], strict=True):
        if value != "unset":
            found[path].add(name)
    return found


def _blob_hash(file: File) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(file.data), file.data)).hexdigest()


def _git(root: Path, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
    """Run git in the user's checkout, without the network."""
    # A replacement ref could make any commit stand in for the base.
    env = {"GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
    return git(root, *arguments, stdin=stdin, env=env, users_config=True, accept=accept)
