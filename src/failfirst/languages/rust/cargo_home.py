"""The folder of downloaded crates that tests get as CARGO_HOME.

The user's own holds credentials, so it is never used as it is. failfirst makes one in its cache,
which either links to the user's downloads or, with --install, has downloads of its own. The base is
the project's code without the patch.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from failfirst.languages import installing
from failfirst.languages.rust import manifests
from failfirst.languages.rust.compiler import RustCompiler
from failfirst.languages.toolchain import Preparation
from failfirst.workspace import files
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File

_DOWNLOADS = ("registry", "git")
_FOLDER_KEYS = ("directory", "local-registry")
_SOURCE_KEYS = (*_FOLDER_KEYS, "replace-with", "registry", "index", "git", "branch", "tag", "rev")
_PASSWORD_IN_URL = re.compile(r"https?://[^/]*@")

_Sources = Mapping[tuple[str, str, str], str]
"""Where crates come from, such as `("source", "crates-io", "replace-with"): "mirror"`."""


@dataclass(frozen=True)
class CargoHome:
    folder: Path
    readable: tuple[Path, ...]
    """The folder itself, and those that it leads to."""


def choose_cargo_home(preparation: Preparation, compiler: RustCompiler) -> CargoHome:
    """Return the folder that --install has filled for this project, or else the user's crates."""
    users_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo").resolve()
    configs = (users_home / name for name in ("config", "config.toml"))
    users_config = next(filter(Path.is_file, configs), None)
    sources = _sources_in(users_config) if users_config else {}
    config = File("\n".join(_as_toml(sources)).encode())
    local_sources = [Path(value) for (*_, key), value in sources.items() if key in _FOLDER_KEYS]

    inputs = dependency_inputs(preparation.base, preparation.patch_to_install)
    folder = installing.environment_folder("cargo", compiler.version, {**inputs, "": config})

    def install(home: Path) -> None:
        preparation.emit("stage", name="download the dependencies with cargo")
        files.save(home, "config.toml", config)
        _fetch(preparation, {}, compiler, home, users_config)
        if preparation.patch_to_install:
            _fetch(preparation, preparation.patch_to_install, compiler, home, users_config)

    if preparation.settings.install:
        installing.install_once(folder, install)
    if installing.is_installed(folder):
        return CargoHome(folder, (folder, *local_sources))

    present = (name for name in _DOWNLOADS if (users_home / name).is_dir())
    downloads = {name: (users_home / name).resolve() for name in present}

    def link(home: Path) -> None:
        files.save(home, "config.toml", config)
        for name, target in downloads.items():
            (home / name).symlink_to(target)

    folder = installing.environment_folder("cargo-links", repr(downloads), {"": config})
    installing.install_once(folder, link)
    return CargoHome(folder, (folder, *downloads.values(), *local_sources))


def dependency_inputs(base: Base, patch: Changes) -> dict[str, File]:
    """Return the files that decide which crates a project needs, and how they are built."""
    paths = [
        path
        for path in base.paths.union(patch)
        if path.endswith((manifests.MANIFEST, manifests.LOCK_FILE, *manifests.CONFIG_FILES))
    ]
    return installing.dependency_files(base, paths, patch)


def _fetch(
    preparation: Preparation,
    patch: Changes,
    compiler: RustCompiler,
    home: Path,
    users_config: Path | None,
) -> None:
    """Download the crates that the base needs with `patch`. None of their code runs."""
    with tempfile.TemporaryDirectory(dir=preparation.scratch) as temporary:
        copy = Path(temporary, "checkout")
        skip = shutil.ignore_patterns(".git")
        shutil.copytree(preparation.base.folder, copy, symlinks=True, ignore=skip)
        for path, file in patch.items():
            files.clear_way(copy, path)
            if file:
                files.save(copy, path, file)
        for lock_file in copy.rglob(manifests.LOCK_FILE):
            if lock_file.is_symlink():  # cargo would write through it
                lock_file.unlink()

        # The project's cargo settings can name programs to run, and this is outside the sandbox.
        # So cargo starts in another folder, and is told only where the crates come from.
        settings = [str(users_config)] if users_config else []
        for folder in manifests.folders_down_to(preparation.folder):
            for name in manifests.CONFIG_FILES:
                settings += _as_toml(_sources_in(copy / folder / name))
        argv = [str(compiler.cargo), "fetch"]
        argv += ["--manifest-path", str(copy / preparation.folder / manifests.MANIFEST)]
        argv += [word for setting in settings for word in ("--config", setting)]
        env = {"CARGO_HOME": str(home), "RUSTC": str(compiler.rustc)}
        installing.run_installer(argv, Path("/"), env)


def _sources_in(config_file: Path) -> _Sources:
    """Return the keys of a cargo config that say where crates come from. None holds a secret."""
    config = manifests.parse_toml(File(config_file.read_bytes()) if config_file.is_file() else None)
    sources = {}
    for section in ("source", "registries"):
        for name in manifests.table(config, section):
            for key, value in manifests.table(config[section], name).items():
                if key in _FOLDER_KEYS:
                    sources[section, name, key] = str(config_file.parent.parent / str(value))
                elif key in _SOURCE_KEYS and not _PASSWORD_IN_URL.search(str(value)):
                    sources[section, name, key] = str(value)
    return sources


def _as_toml(sources: _Sources) -> Iterator[str]:
    for (section, name, key), value in sources.items():
        yield f"{section}.{json.dumps(name)}.{key} = {json.dumps(value, ensure_ascii=False)}"
