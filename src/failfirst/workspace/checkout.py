"""Finds the user's checkout (the project's repository or folder), and lists the files to copy.

The checkout is only read. The list leaves out what a test or a model must not see: secrets, and
anything that may hold a copy of the fix, such as a saved patch or an earlier run's results.
"""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from failfirst.errors import InputError
from failfirst.workspace.conventions import Conventions, any_part_matches
from failfirst.workspace.git import GitError, git, line, nul_separated

_SECRETS = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".pypirc", ".npmrc", ".git-credentials"),
    *(".aws", ".ssh", ".gnupg", ".secrets*", "id_rsa*", "id_ed25519*", "*.pem", "*.key", "*.p12"),
    *("secrets.json", "secrets.toml", "secrets.y*ml", "credentials", "credentials*.json"),
    "*.tfstate",
)
_TOOLING = (".git", ".hg", ".direnv", ".idea", ".vscode")
# Ignored, but no build product: each may hold a copy of the fix.
_LEFTOVERS = ("*.patch", "*.diff", "*.orig", "*.rej", "*.bak", "*~", "*.swp", "dist", "htmlcov")
_RUN_FOLDER = ("run.json", "events.jsonl")  # an earlier run's, with its test and its fix
# Saved output of `failfirst show` also holds a test and its fix. These patterns recognise it.
_PRINTOUTS = (".html", ".htm", ".md", ".json", ".txt", ".log")
_PRINTED = re.compile(
    rb'^### failfirst: |\xc2\xb7 failfirst</title>|^Seal +sha256:|"seal": "sha256:', re.MULTILINE
)


@dataclass(frozen=True)
class Checkout:
    root: Path
    """Patches and test ids are relative to this."""
    project: Path
    """Where tests are run from. In a monorepo it lies below `root`."""
    is_repository: bool
    conventions: Conventions

    @classmethod
    def find(cls, folder: Path, conventions: Conventions) -> "Checkout":
        folder = folder.expanduser().resolve()
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder.", "Give the project's folder as --repo.")
        home = Path.home().resolve()
        if home.is_relative_to(folder) and not conventions.is_project(folder):
            raise InputError(
                f"{folder} is no project, and holds your own files.",
                "Give the project's folder as --repo.",
            )
        plain_folder = cls(folder, folder, is_repository=False, conventions=conventions)
        try:
            root = Path(line(git(folder, "rev-parse", "--show-toplevel", users_config=True)))
        except GitError as error:
            if "not a git repository" not in error.complaint:
                raise
            return plain_folder
        if root != folder and git(folder, "check-ignore", ".", users_config=True, accept=(0, 1)):
            return plain_folder
        if home.is_relative_to(root) and not conventions.is_project(
            root
        ):  # a repository of dotfiles
            return plain_folder
        inward = [path for path in (folder, *folder.parents) if path.is_relative_to(root)]
        project = next(filter(conventions.is_project, inward), root)
        return cls(root, project, is_repository=True, conventions=conventions)

    def head(self) -> str | None:
        if not self.is_repository:
            return None
        found = git(
            self.root, "rev-parse", "-q", "--verify", "HEAD", users_config=True, accept=(0, 1)
        )
        return line(found) or None

    def tracks(self, path: Path) -> bool:
        if not self.is_repository or not path.is_relative_to(self.root):
            return False
        return bool(git(self.root, "ls-files", "--", f":(literal){path}", users_config=True))


@dataclass(frozen=True)
class Listing:
    files: list[str]
    """Tracked files, and untracked ones that git does not ignore. Submodules are included."""
    products: list[str]
    """Ignored files that the project may need in order to run, such as compiled modules."""
    secrets: list[str]
    """New files that are left out because their names look like secrets, less ignored ones."""


def list_files(checkout: Checkout, empty_git: Path, skip: Collection[Path]) -> Listing:
    """List the checkout's files, except those in `skip`.

    `empty_git` is an empty git directory. If the checkout is a plain folder, git borrows that
    directory so that it can still apply the folder's .gitignore files.
    """
    listing = Listing([], [], [])
    borrowed = [] if checkout.is_repository else [f"--git-dir={empty_git}", "--work-tree=."]
    _Lister(checkout, skip, listing).add("", borrowed)
    return listing


_Reason = Literal["secret", "not the project's"]


class _Lister:
    def __init__(self, checkout: Checkout, skip: Collection[Path], listing: Listing) -> None:
        self._root, self._skip, self._listing = checkout.root, skip, listing
        self._conventions = checkout.conventions
        self._reasons: dict[PurePosixPath, _Reason | None] = {}

    def add(self, prefix: str, git_options: list[str]) -> None:
        self._reasons[PurePosixPath(prefix)] = None  # a submodule, too, has a file for its .git

        def listed(*options: str) -> list[str]:
            arguments = [*git_options, "ls-files", "-z", "--exclude-standard", *options]
            found = nul_separated(git(self._root / prefix, *arguments, users_config=True))
            return [prefix + path.rstrip("/") for path in dict.fromkeys(found)]

        for path in [*listed("--cached"), *self._new_files(listed("--others"))]:
            target = f"{self._root}/{path}"
            if os.path.isfile(target) or os.path.islink(target):
                self._listing.files.append(path)
            elif os.path.exists(f"{target}/.git"):
                self.add(f"{path}/", [])
        ignored = listed("--others", "--ignored", "--directory")
        products = (file for path in ignored for file in self._products(path))
        self._listing.products.extend(dict.fromkeys(products))

    def _products(self, path: str) -> Iterator[str]:
        target = self._root / path
        if self._why_left_out(path) or any_part_matches(path, _LEFTOVERS):
            return
        if target.is_symlink() or target.is_file():
            yield path
        elif os.access(target, os.R_OK | os.X_OK) and target.is_dir():
            # Another checkout, such as a worktree of the branch that has the fix.
            if not (target / ".git").exists():
                for name in sorted(os.listdir(target)):
                    yield from self._products(f"{path}/{name}")

    def _new_files(self, untracked: list[str]) -> Iterator[str]:
        """Yield the files that may enter a workspace, and record the secrets among the others."""
        for path in untracked:
            reason = self._why_left_out(path)
            if reason is None:
                yield path
            elif reason == "secret":
                self._listing.secrets.append(path)

    def _why_left_out(self, path: str) -> _Reason | None:
        """The outermost folder decides, so a .pem in installed dependencies is not a secret."""
        pure = PurePosixPath(path)
        for part in (*reversed(pure.parents[:-1]), pure):
            if part not in self._reasons:
                self._reasons[part] = self._reason_by_itself(part)
            if self._reasons[part]:
                return self._reasons[part]
        return None

    def _reason_by_itself(self, path: PurePosixPath) -> _Reason | None:
        target, conventions = self._root / path, self._conventions
        if (
            target in self._skip
            or conventions.is_test_output(path.name)
            or any_part_matches(path.name, (*_TOOLING, *conventions.tool_folders))
            or os.path.isfile(target / ".git")  # a linked worktree, which may have the fix
            or all(os.path.exists(target / name) for name in _RUN_FOLDER)
            or conventions.is_environment(target)
        ):
            return "not the project's"
        if any_part_matches(path.name, _SECRETS) and not conventions.is_package(target):
            return "secret"
        if path.suffix in _PRINTOUTS and _is_printout(target):
            return "not the project's"
        return None


def _is_printout(path: Path) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return _PRINTED.search(file.read(2**16)) is not None
