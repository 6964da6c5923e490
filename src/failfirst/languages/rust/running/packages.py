"""The crates of a project, as `cargo metadata` lists them, and which of them a test run needs.

`Workspace` is failfirst's throwaway copy of the project, and not a cargo workspace.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from failfirst.judge.outcomes import is_within
from failfirst.languages.rust import manifests
from failfirst.languages.rust.reading.modules import Module, Reader, modules_of
from failfirst.languages.rust.running.cargo import Message
from failfirst.languages.rust.running.folders import from_root
from failfirst.workspace.files import File, UnsafePath
from failfirst.workspace.workspace import Workspace

Selection = tuple[tuple[str, ...], ...]
"""The options of each `cargo test` that a run needs. cargo takes `--doc` only by itself."""

WHOLE_SUITE: Selection = ((),)
_NAMED_KINDS = ("bin", "test", "example", "bench", "custom-build")


@dataclass(frozen=True)
class Crate:
    """What cargo calls a target: a library, a program, or a file of integration tests."""

    kind: str
    name: str
    root: str
    """Its first file, from the checkout's root."""
    modules: Sequence[Module]
    is_tested: bool
    has_doctests: bool
    uses_harness: bool

    @property
    def options(self) -> tuple[str, ...]:
        """What tells cargo to build this crate's tests."""
        return ("--lib",) if self.kind == "lib" else (f"--{self.kind}", self.name)

    def has_file_in(self, paths: Collection[str]) -> bool:
        return any(is_within(module.file, path) for module in self.modules for path in paths)


@dataclass(frozen=True)
class CargoPackages:
    folder: str
    """The cargo workspace's folder, as commands see it. The compiler's paths start there."""
    crates: Sequence[Crate]

    @classmethod
    def of(cls, workspace: Workspace, metadata: Message) -> "CargoPackages":
        """`metadata` is the output of `cargo metadata`."""
        read, crates = reader_in(workspace), []
        for package in metadata["packages"]:
            manifest = manifests.parse_toml(read(from_root(workspace, package["manifest_path"])))
            for target in package["targets"]:
                kind = target["kind"][0] if target["kind"][0] in _NAMED_KINDS else "lib"
                root = from_root(workspace, target["src_path"])
                crate = Crate(
                    kind=kind,
                    name=target["name"],
                    root=root,
                    modules=modules_of(root, read),
                    is_tested=target["test"],
                    has_doctests=target["doctest"],
                    uses_harness=manifests.uses_harness(manifest, kind, target["name"]),
                )
                crates.append(crate)
        return cls(metadata["workspace_root"], crates)

    def crate_at(self, root: str) -> Crate | None:
        return next((crate for crate in self.crates if crate.root == root), None)

    def is_test_file(self, path: str) -> bool:
        """Return True if a file is compiled for tests and for nothing else."""
        uses = [
            crate.kind == "test" or module.is_test_only
            for crate in self.crates
            for module in crate.modules
            if module.file == path
        ]
        # A file that no `mod` names may come in through `include!`.
        return all(uses) if uses else "/tests/" in f"/{path}" and not path.startswith("/")

    def selection_for(self, files: Mapping[str, bool]) -> Selection:
        """Return the least to build for the tests in some files or folders. `files` says of each
        whether its doctests are wanted."""
        options: dict[tuple[str, ...], None] = {}
        needs_doctests = False
        for path, wants_doctests in files.items():
            crates = [crate for crate in self.crates if crate.has_file_in([path])]
            if not crates:
                return WHOLE_SUITE
            options.update((crate.options, None) for crate in crates if crate.is_tested)
            needs_doctests |= wants_doctests and any(crate.has_doctests for crate in crates)
        # An option applies to every package, and overrides `test = false`.
        if any(crate.options in options and not crate.is_tested for crate in self.crates):
            return WHOLE_SUITE
        commands = [tuple(word for option in sorted(options) for word in option)] if options else []
        return tuple([*commands, ("--doc",)] if needs_doctests else commands) or WHOLE_SUITE


def reader_in(workspace: Workspace) -> Reader:
    """Return a function that reads a workspace's files, and gives None for a path outside it."""

    def read(path: str) -> File | None:
        try:
            return workspace.read(path)
        except UnsafePath:
            return None

    return read
