"""Finding the project's own packages and modules, and the folders that they are imported from.

Such a folder, as `src` often is, is called a *root*. The roots go on PYTHONPATH for each test run.
"""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from failfirst.languages.python.interpreter import Interpreter
from failfirst.languages.python.layout import Layout
from failfirst.protocols import Kind
from failfirst.workspace.base import Base

_SOURCE_FOLDERS = ("src", "lib", "python")
_DEMONSTRATION = re.compile("example|demo|doc|sample|test")
# Top-level folders and modules that support a project, and that its users do not import.
_NOT_SHIPPED = {
    *("asv_bench", "bench", "benchmark", "benchmarks", "bin", "build", "ci", "doc", "docs"),
    *("example", "examples", "extra", "extras", "scripts", "tools"),
    *("setup", "versioneer", "tasks", "fabfile", "runtests", "runshell", "__init__", "__main__"),
}


@dataclass(frozen=True)
class PythonPackages:
    """The top-level names that a project can be imported by, and their roots."""

    roots: tuple[str, ...]
    """Folders from the checkout's root; "." is the root itself."""
    names: dict[str, str]
    """Each top-level package or module, the largest first, with its root."""

    def module(self, path: str) -> str | None:
        """The dotted name that imports this file, if it is one of the project's."""
        pure = PurePosixPath(path)
        for root in self.roots:
            if pure.suffix == ".py" and pure.is_relative_to(root):
                parts = pure.relative_to(root).with_suffix("").parts
                if self.names.get(parts[0]) == root:
                    return ".".join(parts).removesuffix(".__init__")
        return None


def find_packages(base: Base, layout: Layout, interpreter: Interpreter) -> PythonPackages:
    """Return the project's packages, with the main one first.

    The possible roots are the project's folder, `src` and its like, a Django site's folder, and the
    folders of editable installs. Folders such as `docs` and `scripts` are not packages.
    """
    checkout = base.checkout
    project = PurePosixPath(checkout.project.relative_to(checkout.root))
    sources = [PurePosixPath(path) for path in layout.modules(Kind.SOURCE)]
    binaries = map(interpreter.module_of_binary, sorted(base.paths | base.products))
    compiled = [PurePosixPath(path) for path in binaries if path]
    installed = [
        PurePosixPath(folder.relative_to(interpreter.checkout))
        for folder in interpreter.editable
        if folder.is_relative_to(interpreter.checkout)
    ]
    usual = [project / name for name in _SOURCE_FOLDERS]
    sites = (PurePosixPath(path).parent for path in base.paths if path.endswith("/manage.py"))
    usual += sorted(s for s in sites if s.parent == project and not _DEMONSTRATION.match(s.name))
    usual = [folder for folder in usual if f"{folder}/__init__.py" not in base.paths]
    candidates = dict.fromkeys([*usual, *installed, project])
    sources += [module for module in compiled if module.parent in candidates]
    roots = [root for root in candidates if any(path.is_relative_to(root) for path in sources)]
    # The number of modules, by (is in the project's folder, top-level name, root).
    sizes: Counter[tuple[bool, str, str]] = Counter()
    for path in sources:
        holders = [root for root in roots if path.is_relative_to(root)]
        if root := max(holders, key=lambda folder: len(folder.parts), default=None):
            name = path.relative_to(root).parts[0].removesuffix(".py")
            if name.isidentifier() and name not in _NOT_SHIPPED:
                sizes[path.is_relative_to(project), name, str(root)] += 1

    def rank(key: tuple[bool, str, str]) -> tuple[object, ...]:
        """Sort the packages in the project's own folder first, and then the largest."""
        is_here, name, root = key
        files = (PurePosixPath(root, name, "__init__.py"), PurePosixPath(root, f"{name}.py"))
        is_plain_folder = not any(file in sources for file in files)
        # Python prefers a library anywhere on the path to a folder with no __init__.py.
        is_hidden = is_plain_folder and interpreter.installed_copy(name) is not None
        return not is_here, is_hidden, -sizes[key], key

    names: dict[str, str] = {}
    for _, name, folder in sorted(sizes, key=rank):
        names.setdefault(name, folder)
    return PythonPackages(tuple(map(str, roots)), names)


def editable_dependencies(
    base: Base, packages: PythonPackages, interpreter: Interpreter
) -> list[Path]:
    """Return the packages of other projects that are installed as editable, for mounting in the
    sandbox.

    Only their code is listed, and never another copy of this project, which could hold the fix.
    """
    if interpreter.image_variables is not None:  # they are in the image already
        return []
    covered = (base.checkout.root, *interpreter.folders)
    return [
        entry
        for folder in interpreter.editable
        if folder.is_dir() and not any(map(folder.is_relative_to, covered))
        if not any((folder / name).exists() for n in packages.names for name in (n, f"{n}.py"))
        for entry in sorted(folder.iterdir())
        if entry.suffix in (".py", ".so", ".egg-info") or (entry / "__init__.py").is_file()
    ]
