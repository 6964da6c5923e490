"""The base: the code before any fix, frozen in a private folder when the run begins.

Tests never run in the user's own folder (the checkout). They run in workspaces, which are throwaway
copies of the base's folder with some files changed.
"""

import contextlib
import copy
import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from failfirst.runs.disk import writing_to
from failfirst.runs.events import Emit, discard
from failfirst.workspace import base_cache, files
from failfirst.workspace.archive import Archive
from failfirst.workspace.checkout import Checkout, list_files
from failfirst.workspace.files import Changes, File
from failfirst.workspace.git import git, nul_separated
from failfirst.workspace.history import changes_back_to
from failfirst.workspace.snapshot import snapshot

MAX_PRODUCT_BYTES = 2**30


@dataclass(frozen=True)
class Origin:
    """Where a base comes from. By default, the checkout as it stands."""

    skip: Collection[Path] = ()
    """Files and folders inside the checkout that are no part of the project."""
    commit: str | None = None
    """Take the files as this commit of the checkout has them."""
    tree: str | None = None
    """Take the base of an earlier run, if this tree is still stored."""


AS_IT_STANDS = Origin()


class Base:
    """The project's files before any fix: written out in `folder`, and stored in git as `tree`.

    `paths` are the files of that tree. `products` are the files that git ignores but tests may
    need, such as compiled modules. They are in `folder` too, but never in a patch.
    """

    def __init__(
        self, checkout: Checkout, scratch: Path, origin: Origin = AS_IT_STANDS, emit: Emit = discard
    ) -> None:
        self.checkout = checkout
        conventions = checkout.conventions
        self.folder = scratch / "base"
        self._archive = Archive(checkout.root)
        lasting = self._archive.store
        self._store = lasting.extended(scratch / "objects")
        listing = list_files(checkout, self._store.folder, origin.skip)
        self.secrets = listing.secrets
        """The checkout's new files that no workspace gets, as their names look like secrets."""
        if self.secrets:
            text = f"Left out new files whose names look like secrets: {', '.join(self.secrets)}."
            emit("note", text=text)
        to_commit: Changes = {}
        if origin.commit:
            # Whoever worked in the checkout could have had git ignore a runner's file of theirs.
            folders = {os.path.dirname(path) for path in listing.files}
            hidden = (p for p in listing.products if os.path.dirname(p) in folders)
            present = [*listing.files, *filter(conventions.is_runner_file, hidden)]
            to_commit = changes_back_to(
                checkout.root, origin.commit, present, conventions.source_suffixes
            )
        self.later: Changes = {path: files.load(checkout.root, path) for path in to_commit}
        """The checkout's present version of each file that differs from `origin.commit`."""
        commit = origin.tree and lasting.commit_of(origin.tree)
        commit = commit or lasting.commit_of(
            snapshot(lasting, checkout.root, listing.files, to_commit)
        )
        assert commit is not None
        self._commit = commit
        self.tree = lasting.tree(commit)
        self._archive.note_use(self.tree)
        self.paths = frozenset(lasting.paths(commit))
        if not base_cache.take(commit, self.folder):
            self._store.check_out(commit, self.folder, conventions.added_caches)
        self.products: set[str] = set()
        self._copy_products([path for path in listing.products if path not in to_commit], emit)

    def seen_from(self, folder: str) -> "Base":
        """Return a copy of this object whose project is another folder of the checkout, as in a
        monorepo. The copy shares this base's files, so call `close` on the original only."""
        other = copy.copy(self)
        other.checkout = replace(self.checkout, project=self.checkout.root / folder)
        return other

    def close(self) -> None:
        """Keep the folder for the next run. Call this once no workspace is in use."""
        base_cache.keep(self._commit, self.folder)
        self._archive.close()

    def read(self, path: str) -> File | None:
        """Return a file of the base's tree, or None. A build product gives None too."""
        return files.load(self.folder, path) if path in self.paths else None

    def text(self, path: str) -> str:
        """Return a file as text to search or show. Bad bytes are replaced, so never edit it."""
        file = self.read(path)
        return file.data.decode("utf-8-sig", "replace") if file else ""

    def diff(self, changes: Changes) -> bytes:
        """Return a patch that makes these changes to the base."""
        return self._store.diff(self._commit, changes)

    def changes(self, patch: bytes, options: Sequence[str] = ()) -> dict[str, File | None]:
        """Return what a patch makes of each file. `options` are those of `git apply`."""
        return self._store.changes(self._commit, patch, options)

    def grep(
        self, changes: Changes, options: Sequence[str], paths: Sequence[str] = ()
    ) -> list[tuple[str, int, str]]:
        """Search the base plus `changes`. Returns each match's path, line number and text."""
        return self._store.grep(self._commit, changes, options, paths)

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Return those of the paths that the base lacks and that a commit would leave out."""
        new = [path for path in paths if path not in self.paths]
        askable = [
            path
            for path in new
            if not any((self.folder / above).is_symlink() for above in files.folders_above(path))
        ]
        question = b"".join(os.fsencode(f"./{path}") + b"\0" for path in askable)
        command = ["check-ignore", "-z", "--stdin"]
        answer = question and git(self.folder, *command, stdin=question, accept=(0, 1))
        by_git = {path.removeprefix("./") for path in nul_separated(answer)}
        is_test_output = self.checkout.conventions.is_test_output
        return by_git | {path for path in new if is_test_output(path) or path in self.products}

    def add_product(self, path: str, file: File) -> None:
        """Add a built file, which every workspace made or reset from now on will have."""
        files.save(self.folder, path, file)
        self.products.add(path)

    def _copy_products(self, products: list[str], emit: Emit) -> None:
        """Copy the checkout's ignored files. Over the limit, the largest folders are left out."""
        root = self.checkout.root
        products = [path for path in products if path not in self.paths]
        sizes: Counter[str] = Counter()
        for path in products:
            with contextlib.suppress(FileNotFoundError):  # such files come and go
                sizes[path.split("/")[0]] += (root / path).lstat().st_size
        while sizes.total() > MAX_PRODUCT_BYTES:
            largest, size = sizes.most_common(1)[0]
            del sizes[largest]
            emit("note", text=f"Left out the ignored files of {largest} ({size >> 20} MB).")
        for path in products:
            readable = os.access(root / path, os.R_OK, follow_symlinks=False)
            if path.split("/")[0] in sizes and readable:
                target = files.clear_way(self.folder, path)
                with contextlib.suppress(FileNotFoundError), writing_to(self.folder):
                    shutil.copy2(root / path, target, follow_symlinks=False)
                    self.products.add(path)
