"""A bare git repository of failfirst's own. It holds bases, and makes and applies patches.

A base is a project's code without the patch, kept here as one commit. The user's own repository is
never written to. `Changes` maps each changed path to its new contents, or to None for a deletion.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from failfirst.runs.disk import locked, require_room, writing_to
from failfirst.workspace.files import LINK, REGULAR, Changes, File
from failfirst.workspace.git import GitError, git, git_environment, line, nul_separated

# Bytes go in and come out as they are, whatever the project's .gitattributes says.
_NO_CONVERSIONS = "* -text -filter -ident -working-tree-encoding !diff !eol\n"
_NAME = re.compile("[0-9a-f]{40}")
_NOBODY = "failfirst <failfirst@invalid> 0 +0000"
_QUIET_INIT = ("-c", "init.defaultBranch=main", "init", "-q", "--template=")


class PatchError(ValueError):
    """The patch does not apply."""


class Store:
    """The git objects in `folder`. Where a method takes `base`, that is the hash of a commit."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._packs = folder, folder / "objects/pack"

    @classmethod
    def create(cls, folder: Path) -> "Store":
        git(folder.parent, *_QUIET_INIT, "--bare", folder)
        _disable_conversions(folder)
        return cls(folder)

    def extended(self, folder: Path) -> "Store":
        """Return a store that reads this one, and keeps what is added to it in `folder`."""
        alternates = Store.create(folder).folder / "objects/info/alternates"
        alternates.write_bytes(os.fsencode(self.folder / "objects"))
        return Store(folder)

    def commit(self, files: Iterable[tuple[str, File | None]], parent: str | None = None) -> str:
        """Commit these files on top of `parent`, and return the commit's hash. None deletes a file.

        The author and date are fixed, so the same files always give the same commit.
        """
        # Spooled, so that only one file is in memory at a time.
        with writing_to(self.folder), tempfile.TemporaryFile(dir=self.folder) as stream:
            stream.write(b"commit refs/new\nmark :1\n")
            stream.write(f"committer {_NOBODY}\ndata 4\nbase\n".encode())
            stream.write(f"from {parent}\n".encode() if parent else b"")
            for path, file in files:
                quoted = '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'
                if file is None:
                    stream.write(f"D {quoted}\n".encode())
                else:
                    stream.write(f"M {file.mode} inline {quoted}\ndata {len(file.data)}\n".encode())
                    stream.write(file.data + b"\n")
            # Resetting the ref leaves no name to lock, so parallel runs cannot collide.
            stream.write(b"\nget-mark :1\nreset refs/new\n")
            stream.seek(0)
            # Two imports of the same files would clash over their pack's .keep file.
            with locked(self._packs, wait=True) as lock:
                for left_by_a_kill in (*self._packs.glob("*.keep"), *self._packs.glob("tmp_*")):
                    left_by_a_kill.unlink()
                done = subprocess.run(
                    ["git", "-c", "core.compression=1", "fast-import", "--quiet", "--depth=0"],
                    cwd=self.folder,
                    env=git_environment() | {"GIT_DIR": "."},
                    stdin=stream,
                    capture_output=True,
                    check=False,
                    pass_fds=[lock],
                )
        if done.returncode:
            require_room(self.folder, complaint := done.stderr.decode(errors="replace").strip())
            raise GitError(complaint)
        return line(done.stdout)

    def tree(self, commit: str) -> str:
        """Return the hash of a commit's tree."""
        return line(self._git("rev-parse", f"{commit}^{{tree}}"))

    def has(self, tree: str) -> bool:
        """Return True if the tree is here, with every one of its files."""
        if not _NAME.fullmatch(tree):  # it may come from a run's record
            return False
        try:
            self._git("rev-list", "--objects", "--quiet", f"{tree}^{{tree}}")
        except GitError:
            return False
        return True

    def commit_of(self, tree: str) -> str | None:
        """Return a commit of a tree that was stored earlier, or None if the tree is gone."""
        header = f"tree {tree}\nauthor {_NOBODY}\ncommitter {_NOBODY}\n\nbase"
        if not self.has(tree):
            return None
        return line(self._git("hash-object", "-w", "-tcommit", "--stdin", stdin=header.encode()))

    def paths(self, commit: str) -> list[str]:
        return nul_separated(self._git("ls-tree", "-r", "-z", "--name-only", commit))

    def check_out(self, commit: str, folder: Path, ignored: Iterable[str]) -> None:
        """Make `folder`, on this store's disk, a repository of this commit and no other object.

        Its git ignores the `ignored` patterns as well as the project's own.
        """
        git(folder.parent, *_QUIET_INIT, folder)
        _disable_conversions(folder / ".git")
        # Inode numbers and change times differ in every view; git would hash each file again.
        with (folder / ".git/config").open("a") as config:
            config.write("[core]\ncheckStat = minimal\ntrustctime = false\n")
        (folder / ".git/info/exclude").write_bytes(_lines(ignored))
        pack = folder / ".git/objects/pack/pack"
        self._git("pack-objects", "-q", "--revs", "--window=0", pack, stdin=f"{commit}\n".encode())
        git(folder, "reset", "-q", "--hard", commit)

    def diff(self, base: str, changes: Changes) -> bytes:
        """Return a patch that makes these changes to `base`, binary files included."""
        changed = self._commit_with(base, changes)
        return self._git("diff-tree", "-r", "-p", "--binary", "--no-renames", base, changed)

    def grep(
        self, base: str, changes: Changes, options: Sequence[str], paths: Sequence[str]
    ) -> list[tuple[str, int, str]]:
        """Search `base` plus `changes`. Returns the path, line number and text of each match."""
        commit = self._commit_with(base, changes)
        command = ["--git-dir=.", "grep", "-I", "-n", "-z", *options, commit, "--", *paths]
        rows = git(self.folder, *command, accept=(0, 1)).split(b"\n")
        fields = (row.split(b"\0", 2) for row in rows if row.count(b"\0") >= 2)
        return [
            (
                os.fsdecode(path).removeprefix(f"{commit}:"),
                int(number),
                text.decode(errors="replace"),
            )
            for path, number, text in fields
        ]

    def changes(
        self, base: str, patch: bytes, options: Sequence[str] = ()
    ) -> dict[str, File | None]:
        """Return what the patch makes of each file that it touches, or raise PatchError."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            self._git("read-tree", base, env=index)
            try:
                apply = ["apply", "--cached", "--whitespace=nowarn", *options]
                self._git(*apply, stdin=patch, env=index)
            except GitError as error:
                raise PatchError(error.complaint) from error
            raw = self._git("diff-index", "--cached", "-z", "--no-renames", base, env=index)
        fields = nul_separated(raw)
        found: dict[str, File | None] = {}
        for record, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, blob, status = record.split()
            if status == "D":
                found[path] = None
            elif mode == LINK or mode.startswith(REGULAR[:3]):
                found[path] = File(self._git("cat-file", "blob", blob), mode)
            else:
                raise PatchError(f"{path} is a submodule's commit, not a file")
        return found

    def changes_after(
        self, base: str, earlier: Changes, patch: bytes, options: Sequence[str] = ()
    ) -> dict[str, File | None]:
        """Like `changes`, for a patch that is applied after the changes `earlier`."""
        return self.changes(self._commit_with(base, earlier), patch, options)

    def blob(self, name: str) -> bytes | None:
        """The contents of the file with this hash, which may be abbreviated, if it is here."""
        try:
            return self._git("cat-file", "blob", name)
        except GitError:
            return None

    def size_of(self, trees: Collection[str]) -> int:
        """Return the bytes that these trees and their files take on the disk."""
        listing = ["rev-list", "--objects", "--no-object-names", "--stdin"]
        names = self._git(*listing, stdin=_lines(trees))
        sizes = self._git("cat-file", "--batch-check=%(objectsize:disk)", stdin=names)
        return sum(map(int, sizes.split()))

    def keep_only(self, trees: Collection[str]) -> None:
        """Delete all objects but those of these trees. Nothing else may be using the store.

        If this is killed at any point, none of these trees is lost.
        """
        packing = ["pack-objects", "-q", "--revs", "--window=0", str(self._packs / "pack")]
        name = line(self._git(*packing, stdin=_lines(trees)))
        # An index goes before its pack: git ignores a pack that has none.
        old = sorted(file for file in self._packs.iterdir() if name not in file.name)
        for file in (*old, *self.folder.glob("objects/??/*")):
            file.unlink()

    def _commit_with(self, base: str, changes: Changes) -> str:
        """Return a commit that holds `base` plus `changes`."""
        # Deletions go first, so that a file can take the place of a folder.
        ordered = sorted(changes.items(), key=lambda change: change[1] is not None)
        return self.commit(ordered, parent=base) if changes else base

    def _git(
        self, *arguments: str | Path, stdin: bytes = b"", env: dict[str, str] | None = None
    ) -> bytes:
        try:
            return git(self.folder, "--git-dir=.", *arguments, stdin=stdin, env=env)
        except GitError as error:
            # Callers take a GitError to mean that a patch does not fit, or that a tree is gone.
            require_room(self.folder, error.complaint)
            raise


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def _disable_conversions(git_folder: Path) -> None:
    (git_folder / "info").mkdir(exist_ok=True)
    (git_folder / "info/attributes").write_text(_NO_CONVERSIONS)
