"""Fills Go's build cache once, before any test runs, so that later builds are quick.

The cache has three folders, called layers (see build_cache.py): the standard library, the
downloaded modules, and the base, which is the project's own code without the patch.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from failfirst.errors import SetupError
from failfirst.languages import installing
from failfirst.languages.go import modules
from failfirst.languages.go.installation import GoInstallation
from failfirst.languages.go.running.build_cache import add_file
from failfirst.languages.go.running.building import GoBuilder
from failfirst.languages.go.running.packages import CannotList, PackageFinder, go_list
from failfirst.languages.go.running.shell import Shell
from failfirst.runs.disk import locked
from failfirst.runs.events import Emit
from failfirst.workspace.files import File

_FIELDS = "ImportPath,Dir,Standard,Imports,Error"
_NOT_DOWNLOADED = re.compile(
    r"module lookup disabled|go: downloading|/cache/download|could not create module cache"
)
_IMPORTS_DONE = "imports.txt"
_STUB_FOLDER = "failfirst_imports"

Listed = Sequence[Mapping[str, Any]]


def warm_up(
    shell: Shell, finder: PackageFinder, builder: GoBuilder, go: GoInstallation, emit: Emit
) -> None:
    """Build the base and all that it imports. Raises SetupError if a dependency is missing."""
    cache, flags = shell.cache, [*finder.command.build_flags, *finder.command.vet_flags]
    installing.install_once(cache.standard, partial(_build_test2json, shell, emit))
    for module, patterns in finder.patterns(shell.paths, ()).items():
        arguments = ["-deps", "-test", f"-json={_FIELDS}", *finder.command.build_flags, *patterns]
        try:
            listed = go_list(shell, module, arguments)
        except CannotList as error:
            _require_downloaded([str(error)], module, go)
            continue  # the judge reports it, unless the patch mends it
        errors = [each["Error"]["Err"] for each in listed if "Error" in each]
        _require_downloaded(errors, module, go)

        standard, downloaded = _imports_from_outside(shell, listed)
        _build_imports(shell, module, standard, cache.standard, flags)
        if downloaded:
            # There is nothing to install. This only makes the layer's folder and marks it as ready.
            installing.install_once(cache.dependencies, lambda _: None)
            _build_imports(shell, module, downloaded, cache.dependencies, flags)
        builder.build(shell, module, finder.find(shell, module, patterns))
        cache.keep_new_entries(shell.private_cache[0], cache.base)


def _require_downloaded(errors: Sequence[str], module: str, go: GoInstallation) -> None:
    for error in errors:
        if _NOT_DOWNLOADED.search(error):
            raise SetupError(
                f"{go.program} lacks modules that {modules.joined(module, 'go.mod')} asks for: "
                f"{error.strip().splitlines()[-1]}",
                "Run `go mod download` there, or add --install to have failfirst download them "
                "into a cache of its own.",
            )


def _build_test2json(shell: Shell, emit: Emit, layer: Path) -> None:
    """Newer versions of Go come with only the source of test2json."""
    emit("note", text="Compiling Go's standard library. This is done only once.")
    ours, theirs = shell.new_folder("tools")
    process = shell.go(["build", "-C", str(theirs), "-o", "test2json", "cmd/test2json"], ".")
    if process.exit_code != 0:
        raise SetupError(
            f"Go cannot build its own test2json: {process.output.strip()[-500:]}",
            "Check that `go build cmd/test2json` works, and check GOFLAGS and --env.",
        )
    add_file(ours / "test2json", shell.cache.test2json)
    shell.cache.keep_new_entries(shell.private_cache[0], layer)


def _imports_from_outside(shell: Shell, listed: Listed) -> tuple[set[str], set[str]]:
    """Return the standard packages that other code imports, and the downloaded packages that the
    checkout's code imports. Neither kind ever changes, so both can be kept between commands."""
    found = [each for each in listed if "Dir" in each and "Error" not in each]
    standard = {each["ImportPath"] for each in found if each.get("Standard")}
    others = [each for each in found if not each.get("Standard")]
    own = [each for each in others if not shell.relative(each["Dir"]).startswith("/")]
    downloaded = {each["ImportPath"] for each in others if "@v" in each["Dir"] and each not in own}
    return _imported_by(others) & standard, _imported_by(own) & downloaded


def _imported_by(packages: Listed) -> set[str]:
    paths = {path for package in packages for path in package.get("Imports", ())}
    return {path for path in paths if "internal" not in path.split("/")}


def _build_imports(
    shell: Shell, module: str, imports: Collection[str], layer: Path, flags: Sequence[str]
) -> None:
    """Add these packages to a layer, by building a test that only imports them. That also saves
    what vet finds out about them, which costs as much as compiling."""
    record = layer / _IMPORTS_DONE
    with locked(layer, wait=True):
        done = set(record.read_text().split()) if record.exists() else set()
        if done.issuperset(imports):
            return
        lines = ["package imports", *(f'import _ "{path}"' for path in sorted(imports)), ""]
        stub = modules.joined(module, f"{_STUB_FOLDER}/imports_test.go")
        shell.workspace.write(stub, File("\n".join(lines).encode()))
        process = shell.go(["test", *flags, "-count=1", "-exec=true", f"./{_STUB_FOLDER}"], module)
        shell.workspace.write(stub, None)
        shell.cache.keep_new_entries(shell.private_cache[0], layer)
        if process.exit_code == 0:
            record.write_text("\n".join(sorted(done.union(imports))))
