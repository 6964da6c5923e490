"""Sharing compiled packages between runs, so that no run can alter what another one uses.

Every run gets a GOCACHE of its own, which starts as links into three read-only layers:

    standard       Go's standard library, kept between commands and shared by all projects
    dependencies   the modules that go.mod asks for, kept between commands
    base           the project without the patch, deleted when the command ends

Only `warming.py` adds to a layer, before any test has run. Go names each entry by a hash of what
went into it, so an edited file never gets the base's compiled code.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from failfirst.languages import installing
from failfirst.workspace import files
from failfirst.workspace.files import File


@dataclass(frozen=True)
class GoBuildCache:
    standard: Path
    dependencies: Path
    base: Path

    @classmethod
    def for_project(
        cls, build_settings: str, manifests: Mapping[str, File], scratch: Path
    ) -> "GoBuildCache":
        """`build_settings` is any text that differs for another Go or other flags."""
        return cls(
            standard=installing.environment_folder("gostd", build_settings, {}),
            dependencies=installing.environment_folder("godeps", build_settings, manifests),
            base=Path(tempfile.mkdtemp(dir=scratch, prefix="go-base-")),
        )

    @property
    def layers(self) -> tuple[Path, ...]:
        return self.standard, self.dependencies, self.base

    @property
    def test2json(self) -> Path:
        """Go's program that turns a test binary's output into events."""
        return self.standard / "test2json"

    def start_private_cache(self, private: Path, *, with_base: bool) -> None:
        """Fill the new folder `private` from the layers."""
        for number in range(256):
            (private / f"{number:02x}").mkdir(parents=True)
        # Without this, Go would at once delete the entries that look old.
        (private / "trim.txt").write_text(str(int(time.time())))
        layers = self.layers if with_base else (self.standard, self.dependencies)
        entries = {name: layer for layer in layers for name in _entries(layer)}
        for name, layer in entries.items():
            source, target = f"{layer}/{name}", f"{private}/{name[:2]}/{name}"
            if name.endswith("-d"):
                os.symlink(source, target)
            else:  # Go rewrites these small index files
                shutil.copyfile(source, target)

    def keep_new_entries(self, private: Path, layer: Path) -> None:
        """Add to a layer what a private cache has and no layer does."""
        known = {name for each in self.layers for name in _entries(each)}
        built = [path for path in private.glob("??/*-[ad]") if path.name not in known]
        # Another command may be reading the layer. An index file goes in after what it points to.
        for path in sorted(built, key=lambda path: path.name.endswith("-a")):
            if path.is_file() and not path.is_symlink():
                add_file(path, layer / path.name)


def add_file(source: Path, target: Path) -> None:
    """Copy a file into a layer, so that it appears whole or not at all."""
    partial = target.with_name(f"{target.name}.partial")
    files.remove(partial)
    shutil.copy(source, partial)
    partial.replace(target)


def _entries(layer: Path) -> list[str]:
    names = os.listdir(layer) if layer.is_dir() else []
    return [name for name in names if name.endswith(("-a", "-d"))]
