"""Patches as people save them: a diff, several joined, `git log -p`, or a series of mails.

`Patch` reads such a file and works out the new contents of each file that it changes in the base
(the project's code without the patch). A patch of several commits is applied in steps, which
series.py cuts it into.
"""

import codecs
import contextlib
import posixpath
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from failfirst.errors import InputError
from failfirst.workspace.archive import Archive
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File
from failfirst.workspace.placement import blob_finder, placed
from failfirst.workspace.series import SeriesCommit, possible_orders
from failfirst.workspace.store import PatchError, Store

MAX_BYTES = 50 * 2**20
# A mail may hide its diff in base64, so a subject is enough to go on.
_HEADER = re.compile(rb"(?m)^(diff --git |\+\+\+ |Subject:)")
_WRITE_IT_AGAIN = "Write it with `git diff --no-color --binary --output=FILE`."


@dataclass(frozen=True)
class Patch:
    """A patch as the user gave it, before it is known to apply."""

    data: bytes
    name: str
    """What error messages call it, such as its file's path."""

    @classmethod
    def from_file(cls, path: Path) -> "Patch":
        try:
            with path.expanduser().open("rb") as file:
                return cls.from_stream(file, str(path))
        except OSError as error:
            raise InputError(
                f"Cannot read the patch {path}: {error.strerror}.",
                "Give a file as `git diff` writes it.",
            ) from error

    @classmethod
    def from_stream(cls, stream: BinaryIO, name: str) -> "Patch":
        """Read a patch. Raises InputError if it is too large, in UTF-16, or not a diff."""
        data = stream.read(MAX_BYTES + 1).removeprefix(codecs.BOM_UTF8)
        if len(data) >= MAX_BYTES:
            raise InputError(
                f"{name} is over the limit of {MAX_BYTES >> 20} MB.", "Leave large files out of it."
            )
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            # Decoding it would not give git's bytes back: PowerShell first reads them in the
            # console's code page, which garbles every character outside ASCII.
            raise InputError(
                f"{name} is in UTF-16, as PowerShell's `>` writes it, and git cannot read that.",
                _WRITE_IT_AGAIN,
            )
        if data.strip() and not _HEADER.search(data):
            raise InputError(f"{name} is not a unified diff.", _WRITE_IT_AGAIN)
        return cls(data, name)

    def changes(self, base: Base) -> Changes | None:
        """Return the new contents of each file that the patch changes, with None for a deleted
        file.

        Returns None if the base already has the patch's changes. Raises InputError if the patch
        does not apply.
        """
        if not self.data.strip():
            return {}
        top_folders = {path.partition("/")[0] for path in base.paths}
        try:
            orders = possible_orders(self.data, top_folders, base.folder.parent)
        except PatchError as error:
            raise self._does_not_apply(error) from error
        if not orders[0]:
            raise InputError(f"{self.name} holds no unified diff.", _WRITE_IT_AGAIN)

        # In a monorepo, the paths may start from the project's folder instead of the root.
        project = base.checkout.project.relative_to(base.checkout.root)
        directories = ["", str(project)] if project.parts else [""]
        errors = []
        with _scratch_store(base) as store:
            for directory in directories:
                applier = _Applier(base, store, directory)
                try:
                    return applier.apply_in_any_order(orders)
                except PatchError as error:
                    errors.append(error)
                if any(applier.can_undo(steps) for steps in orders):
                    return None
        raise self._does_not_apply(errors[0])

    def _does_not_apply(self, error: PatchError) -> InputError:
        return InputError(
            f"{self.name} does not apply to the project:\n{str(error)[:1500]}",
            "Check out the commit that it is for, or make it again with `git diff --binary`.",
        )


@dataclass(frozen=True)
class _Applier:
    """Works out what a patch's steps make of the base. No file of the base is written."""

    base: Base
    store: Store
    directory: str
    """The folder that the patch's paths start from. Empty for the checkout's root."""

    def apply_in_any_order(self, orders: list[list[SeriesCommit]]) -> Changes:
        """Raises PatchError if no order applies, or if two orders give different files."""
        results, errors = [], []
        for steps in orders:
            try:
                results.append(self._apply(steps, reverse=False))
            except PatchError as error:
                errors.append(error)
        if not results:
            raise errors[0]
        if any(result != results[0] for result in results):
            raise PatchError(
                "It changes a file more than once, and the result depends on whether its first "
                "diff is the oldest or the newest."
            )
        return results[0]

    def can_undo(self, steps: list[SeriesCommit]) -> bool:
        """Whether the base is as these steps would leave it."""
        try:
            self._apply(steps[::-1], reverse=True)
        except PatchError:
            return False
        return True

    def _apply(self, steps: list[SeriesCommit], *, reverse: bool) -> Changes:
        commit = self.store.commit_of(self.base.tree)
        assert commit is not None
        changes: dict[str, File | None] = {}
        for step in steps:
            options = ["-p1" if step.has_prefix else "-p0"]
            if self.directory:
                options.append(f"--directory={self.directory}")
            if reverse:
                options.append("--reverse")
            patch = self._placed(step, changes, reverse=reverse)
            changes |= self.store.changes_after(commit, changes, patch, options)
        # A later step may have undone an earlier one.
        return {path: file for path, file in changes.items() if file != self.base.read(path)}

    def _placed(self, step: SeriesCommit, earlier: Changes, *, reverse: bool) -> bytes:
        """Return the step as one patch, with each hunk's line numbers corrected for the files as
        the `earlier` steps left them."""
        find_blob = blob_finder(self.base.checkout, self.store)
        parts = []
        for diff in step.diffs:
            source, target = diff.paths(has_prefix=step.has_prefix)
            path = posixpath.join(self.directory, target if reverse else source)
            file = earlier[path] if path in earlier else self.base.read(path)
            parts.append(placed(diff, path, file, find_blob, reverse=reverse))
        return b"".join(parts)


@contextlib.contextmanager
def _scratch_store(base: Base) -> Iterator[Store]:
    """Give a temporary git store that can read the checkout's stored bases. The commits that are
    made between a patch's steps are deleted with it."""
    with (
        contextlib.closing(Archive(base.checkout.root)) as archive,
        tempfile.TemporaryDirectory(dir=base.folder.parent) as folder,
    ):
        yield archive.store.extended(Path(folder, "objects"))
