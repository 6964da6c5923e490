"""The one place that writes to a user's checkout, and only when `failfirst apply` asks."""

import contextlib
import shutil

from failfirst.errors import InputError
from failfirst.runs.disk import DiskFull
from failfirst.workspace import files
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.diffs import parse_diffs
from failfirst.workspace.git import GitError, git, nul_separated
from failfirst.workspace.placement import FindBlob, blob_finder, placed
from failfirst.workspace.store import PatchError, Store

_SPARE_BYTES = 2**20


def apply_patch(checkout: Checkout, *patches: bytes, bases: Store | None = None) -> bool:
    """Apply all of the patches or none of them. Returns False if the checkout had them already.

    `bases` is failfirst's git store of the files as they were when the patches were made. If the
    checkout has changed since, those old files show which of two look-alike functions a hunk is
    about.
    """
    find_blob = blob_finder(checkout, bases)
    try:
        remaining = b"".join(_still_to_apply(checkout, patch, find_blob) for patch in patches)
        if not remaining:
            return False
        _git_apply(checkout, remaining, "--check")
    except PatchError as error:
        raise InputError(
            f"The patch no longer fits {checkout.root}, so nothing was changed:\n{error}",
            "Undo the changes to those files, or run failfirst again on today's code.",
        ) from error
    # git deletes each file before it writes it anew, so running out of room would lose it.
    before = {path: files.load(checkout.root, path) for path in touched_by(checkout, remaining)}
    needed = len(remaining) + sum(len(file.data) for file in before.values() if file)
    if shutil.disk_usage(checkout.root).free < needed + _SPARE_BYTES:
        raise DiskFull(checkout.root)
    try:
        _git_apply(checkout, remaining)
    except PatchError as error:
        raise GitError(str(error)) from error
    # A patch that only makes a file executable applies any number of times.
    return any(files.load(checkout.root, path) != file for path, file in before.items())


def _still_to_apply(checkout: Checkout, patch: bytes, find_blob: FindBlob) -> bytes:
    """Return the patch with its hunks' line numbers corrected for the checkout's present files.
    Returns b'' if the patch is empty or already applied. Raises PatchError if it does not fit."""
    diffs = parse_diffs(patch)
    if not diffs:
        return b""

    def fitted(*, reverse: bool) -> bytes:
        parts = []
        for diff in diffs:
            source, target = diff.paths(has_prefix=True)
            path = target if reverse else source
            file = files.load(checkout.root, path)
            parts.append(placed(diff, path, file, find_blob, reverse=reverse))
        text = b"".join(parts)
        _git_apply(checkout, text, "--check", *(["--reverse"] if reverse else []))
        return text

    try:
        return fitted(reverse=False)
    except PatchError:
        with contextlib.suppress(PatchError):
            fitted(reverse=True)
            return b""
        raise


def _git_apply(checkout: Checkout, patch: bytes, *options: str) -> None:
    arguments = ["apply", "--whitespace=nowarn", *options]
    try:
        git(
            checkout.root,
            *arguments,
            stdin=patch,
            env=_without_outer_repository(checkout),
            users_config=True,
        )
    except GitError as error:
        raise PatchError(error.complaint) from error


def touched_by(checkout: Checkout, patch: bytes) -> list[str]:
    """Return the paths that a patch changes, sorted."""
    listing = git(
        checkout.root,
        "apply",
        "--numstat",
        "-z",
        stdin=patch,
        env=_without_outer_repository(checkout),
    )
    return sorted(entry.split("\t", 2)[2] for entry in nul_separated(listing))


def _without_outer_repository(checkout: Checkout) -> dict[str, str]:
    """Hide any repository above the checkout. If git found one, it would skip every file."""
    return {"GIT_CEILING_DIRECTORIES": str(checkout.root.parent)}
