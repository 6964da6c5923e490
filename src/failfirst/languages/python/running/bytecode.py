"""Compiling the project's modules to .pyc files once, so that each test run starts faster.

The files go into the *base*: failfirst's copy of the project before the patch. Every test run gets
a fresh copy of that, and so would otherwise compile everything again.
"""

import os
import subprocess
import threading
from collections.abc import Iterable

from failfirst.languages.python.interpreter import Interpreter
from failfirst.languages.python.running.bytecode_cache import BytecodeCache
from failfirst.protocols import Sandbox
from failfirst.workspace import files
from failfirst.workspace.base import Base
from failfirst.workspace.container import Container
from failfirst.workspace.files import File
from failfirst.workspace.git import nul_separated

# Checked by hash: with timestamps, an edit that keeps a file's size can run the old code.
# Each is read back: on a full disk, many versions of Python write half a file and say nothing.
_COMPILE = """import marshal, os, py_compile, sys
for path in map(os.fsdecode, sys.stdin.buffer.read().split(b"\\0")):
    mode = py_compile.PycInvalidationMode.CHECKED_HASH
    made = py_compile.compile(path, dfile=os.path.join(sys.argv[1], path), invalidation_mode=mode)
    if made:
        try:
            with open(made, "rb") as file:
                marshal.loads(file.read()[16:])
        except (EOFError, ValueError, TypeError):
            os.remove(made)
        else:
            sys.stdout.buffer.write(os.fsencode(path + "\\0" + made + "\\0"))
"""


class Bytecode:
    """Adds .pyc files to the base.

    They are compiled from the base's own source and never taken from a test run, so no run can
    leave anything behind for the next.
    """

    def __init__(
        self,
        base: Base,
        interpreter: Interpreter,
        sandbox: Sandbox,
        project: str,
        lock: threading.Lock,
    ) -> None:
        """`lock` is held while the base's folder is written. `project` is its main package."""
        self._base, self._interpreter, self._sandbox = base, interpreter, sandbox
        self._done: set[str] = set()
        self._lock = lock
        self._cache = BytecodeCache(base, interpreter, project)
        if not isinstance(sandbox, Container):
            self._done = self._cache.restore(self._is_plain_module)

    def add_all(self) -> None:
        """Compile every module of the base."""
        self.add(self._base.paths)

    def add(self, paths: Iterable[str]) -> None:
        """Compile those of `paths` that are modules of the base and are not compiled yet."""
        if self._interpreter.version < (3, 7):  # it has no hash-checked bytecode
            return
        with self._lock:
            new = set(filter(self._is_plain_module, set(paths) - self._done))
            if new:
                self._compile(new)
                self._done |= new

    def _compile(self, paths: set[str]) -> None:
        """Compile these modules with the project's interpreter.

        Errors are ignored: Python compiles a module that has no .pyc file when it is imported.
        """
        # A file that warns as it compiles is left out, so that it warns in every run.
        isolated = [str(self._interpreter.executable), "-I", "-S", "-B", "-W", "error"]
        argv = [*isolated, "-c", _COMPILE, str(self._interpreter.checkout)]
        names = "\0".join(paths).encode(errors="surrogateescape")
        if not isinstance(self._sandbox, Container):
            folder = self._base.folder
            done = subprocess.run(argv, cwd=folder, input=names, capture_output=True, check=False)
            made = nul_separated(done.stdout)
            self._cache.keep(dict(zip(made[::2], made[1::2], strict=False)))
            return
        # An image's interpreter is not trusted with the base's folder.
        sources = {path: self._base.read(path) for path in paths}
        caches = {os.path.join(os.path.dirname(path), "__pycache__") for path in paths}
        for path, file in self._sandbox.derive(sources, argv, names).items():
            if path.endswith(".pyc") and os.path.dirname(path) in caches:
                files.save(self._base.folder, path, File(file.data))

    def _is_plain_module(self, path: str) -> bool:
        """Return True for a .py file of the base, unless it or its `__pycache__` is a link."""
        if not path.endswith(".py") or path not in self._base.paths:
            return False
        file = self._base.folder / path
        return not file.is_symlink() and not file.with_name("__pycache__").is_symlink()
