"""A Python project's compiled code, and whether its binaries match their source.

If a patch changes a .c or .pyx file and nothing is rebuilt, the tests run the old binary and say
nothing about the patch. This file detects that. The *base* is the project before the patch. Its
*products* are files that git ignores or that a build made. --build is the user's build command.
"""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping

from failfirst.errors import InputError
from failfirst.languages.python.interpreter import Interpreter
from failfirst.languages.python.packages import PythonPackages
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes

_COMPILED = re.compile(
    r"(?i)(?!(.*/)?(docs?|examples?)/).*\.(c|cc|cpp|cxx|h|hh|hpp|hxx|pyx|pxd|pxi|rs|f|f90|f95|pyf"
    r"|cu|cuh|zig)(\.(in|tp|src))?"
)
# Files with these names have other uses too, so they count only in a project that has binaries.
_BUILD_INPUT = re.compile(
    r"(?!(.*/)?(docs?|examples?)/)(.*\.(inc|inl|ipp|tcc|def|i|m|mm|[sS]|asm|go|cmake)"
    r"|(.*/)?(setup\.py|meson\.build|CMakeLists\.txt|Cargo\.(toml|lock)))"
)
_BINARY = re.compile(r".*\.(so(\.\d+)*|pyd|dylib)")
_CYTHON = re.compile(r".*\.(pyx|pxd|pxi)(\.(in|tp))?")
# How many characters of an error message must match a string in the compiled code's source.
_DISTINCTIVE_LENGTH = 20
_IN_PLACE = "such as `python setup.py build_ext --inplace`"


def is_compiled(path: str) -> bool:
    """Return True for source that needs a compiler, going only by the file's name."""
    return _COMPILED.fullmatch(path) is not None


def is_binary(path: str) -> bool:
    """Return True for a shared library or an extension module."""
    return _BINARY.fullmatch(path) is not None


def _generated_c_files(paths: Collection[str]) -> set[str]:
    """Return the .c and .cpp paths that Cython would write for the .pyx files in `paths`."""
    stems = [path.removesuffix(".pyx") for path in paths if path.endswith(".pyx")]
    return {stem + suffix for stem in stems for suffix in (".c", ".cpp")}


class Binaries:
    """Knows a project's extension modules, what they are built from, and which were rebuilt."""

    def __init__(self, base: Base, packages: PythonPackages, interpreter: Interpreter) -> None:
        self._base, self._packages, self._interpreter = base, packages, interpreter
        self.extensions = self._importable(base.paths | base.products)
        """Maps each extension module that tests import to the .py file that it stands in for, as
        `pkg/fast.abi3.so` to `pkg/fast.py`."""
        self._built: Collection[str] | None = None
        self._loaded_from_outside: set[str] = set()

    def note_build(self, made: Collection[str]) -> None:
        """Remember the paths that --build made when it ran on the base."""
        self._built = made
        self.extensions |= self._importable(made)

    def note_loaded(self, modules: Mapping[str, str]) -> None:
        """Remember any of the project's extension modules that a test run loaded from outside the
        workspace (the throwaway copy of the project in which the tests ran).

        `modules` maps module names to files. Only a file outside the workspace has an absolute
        path.
        """
        for name, file in modules.items():
            if file.startswith("/") and is_binary(file):
                if modules.get(name.rpartition(".")[0]) in self._base.paths:
                    self._loaded_from_outside.add(file)

    def depend_on(self, path: str) -> bool:
        """Return True if a change to this file takes effect only after a build."""
        if is_compiled(path) or (self.extensions and _BUILD_INPUT.fullmatch(path)):
            return True
        # mypyc and Cython put a binary beside a module, and Python then passes the module over.
        return path in self.extensions.values()

    def require_fresh(self, changed: Collection[str]) -> None:
        """Raise InputError if the tests would run a binary that is older than the `changed`
        files."""
        # `base.later` has the files that changed in the user's checkout after the base's commit.
        # The checkout's binaries may have been built from those newer files.
        path = next(filter(self.depend_on, [*changed, *self._base.later]), None)
        if path is None:
            return
        who = "The patch changes" if path in changed else "Since the base, the checkout changed"
        change = f"{who} compiled code ({path})"
        if self._built is None:
            raise InputError(
                f"{change}, so the tests would run an older build.",
                f"Give the command that builds it in place as --build, {_IN_PLACE}.",
            )
        unmade = self.extensions.keys() - self._built
        if not any(map(is_binary, self._built)):  # as with a library that ctypes loads
            unmade = unmade or set(filter(self._is_library, self._base.products))
        if stale := sorted(self._loaded_from_outside or unmade):
            raise InputError(
                f"{change}, and the tests would run {stale[0]}, which --build does not make.",
                f"Give a command that builds every extension module in place, {_IN_PLACE}. "
                "Remove a binary that is left over.",
            )
        aside = (p for p in sorted(self._built) if ".cpython-" in p or ".abi3." in p)
        if not self.extensions and (binary := next(filter(is_binary, aside), None)):
            raise InputError(
                f"{change}, and --build leaves {binary} where no test imports it.",
                f"Give a command that builds in place, {_IN_PLACE}.",
            )

    def old_products(self, changes: Changes) -> list[str]:
        """Return the object files and binaries to delete before a build, so that it cannot reuse
        them and so that whatever it makes again is noticed."""
        kept = (path for path in self._base.products if "build" in path.split("/"))
        objects = [p for p in kept if p.endswith(".o") or self._interpreter.module_of_binary(p)]
        return [*objects, *(self.extensions.keys() & self._base.paths), *self._importable(changes)]

    def inputs(self) -> list[str]:
        """Return the source files to write afresh before a build, so that it sees them as changed.

        The C files that Cython generates are left out: they have to stay older than their source.
        """
        paths = self._base.paths
        generated = _generated_c_files(paths)
        generated |= {f"{module[:-3]}.c" for module in self.extensions.values() if module in paths}
        # A build system would set itself up again for its own files, perhaps over the network.
        return [p for p in paths - generated if is_compiled(p) or p in self.extensions.values()]

    def contain_message(self, message: str) -> bool:
        """Return True if an error message seems to come from the project's compiled code.

        It does if a string in that code starts or ends as the message does. The rest of the message
        may be filled in at run time.
        """
        first = message.strip().partition("\n")[0]
        if not self.extensions or len(first) < _DISTINCTIVE_LENGTH:
            return False
        start, end = f'"{first[:_DISTINCTIVE_LENGTH]}', f'{first[-_DISTINCTIVE_LENGTH:]}"'
        sources = map(self._base.text, self.inputs())
        return any(start in source or end in source for source in sources)

    def outdated_c_files(self, changes: Changes) -> list[str]:
        """Return the C files that Cython generated earlier, if the patch changes Cython code.

        They must be deleted, because many builds compile them if they cannot run Cython.
        """
        if not any(_CYTHON.fullmatch(path) for path in changes):
            return []
        paths = {*self._base.paths, *self._base.products, *changes}
        kept = {path for path in paths if changes.get(path, True) is not None}
        return sorted(_generated_c_files(kept) & kept)

    def missing_extension(self, changes: Changes, made: Collection[str]) -> str | None:
        """Return an extension module that the base's build made, and that is not in `made`.

        A build goes on after an error in an optional extension, so its exit code does not show
        this. Returns None if none is missing, or if the patch removes or renames one on purpose.
        """
        is_removed = any(file is None and self.depend_on(path) for path, file in changes.items())
        is_renamed = self._importable(made).keys() - self.extensions.keys()
        if is_removed or is_renamed:
            return None
        no_longer_made = set(self._built or ()) - set(made)
        return min(self.extensions.keys() & no_longer_made, default=None)

    def staleness_warnings(self) -> Iterator[str]:
        """Without --build, yield a warning if a source file is newer than every extension
        module."""
        if self._built is not None or not self.extensions:
            return
        root = self._base.checkout.root
        with contextlib.suppress(OSError):  # such files come and go
            built = max((root / path).stat().st_mtime for path in self.extensions)
            sources = (path for path in sorted(self._base.paths) if self.depend_on(path))
            if path := next((p for p in sources if (root / p).stat().st_mtime > built), None):
                yield (
                    f"{path} is newer than {min(self.extensions)}, so the tests may run older "
                    "code. Build it again, or give --build."
                )

    def _importable(self, paths: Collection[str]) -> dict[str, str]:
        """Return the project's extension modules among `paths`, each with its path as a .py
        file."""
        modules = {path: self._interpreter.module_of_binary(path) for path in paths}
        return {p: module for p, module in modules.items() if module and self._is_shipped(module)}

    def _is_library(self, path: str) -> bool:
        """Return True for any binary inside the project's packages, such as one that ctypes
        loads."""
        return is_binary(path) and self._is_shipped(f"{path}.py")

    def _is_shipped(self, module: str) -> bool:
        """Return True if a .py file at this path would be one of the project's own modules."""
        # Before the first build, nothing tells of a package that is only an extension module.
        is_top_level = (module.rpartition("/")[0] or ".") in self._packages.roots
        return is_top_level or self._packages.module(module) is not None
