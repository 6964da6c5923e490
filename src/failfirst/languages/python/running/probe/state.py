"""Taking a snapshot of the state that outlives a test: modules' values and process settings.

This runs inside the test process. A snapshot has a *digest* (a hash) of each value. Comparing two
snapshots shows what a patch or a test has changed that a later test could notice. A module is
*followed* if it is the project's or a library's, and not Python's own or a test tool's.
"""

import gc
import os
import random
import re
import sys
import types
import warnings
from os import getpid  # bound now, as tests patch `os`
from typing import Any, Dict, Iterable, Tuple

from . import channel, recording
from .digests import (
    BOOKKEEPING,
    Digester,
    class_attributes,
    is_method,
    module_of,
    own_dict,
)

PROCESS = "<process>"
_LIBRARY = os.path.dirname(os.__file__)
_TEST_TOOLS = re.compile(r"(_?pytest|pluggy|py|coverage|xdist|hypothesis|failfirst_probe)(\.|_|$)")
# These modules are skipped: their dicts and lists only say what has been loaded, or how the process
# was started.
_MODULES_WITH_OWN_RECORDS = ("sys", "inspect", "linecache", "posix", "site")
_RUNNERS_VARIABLES = ("FAILFIRST_", "PYTEST_", "COV_CORE_")

Snapshot = Dict[str, Dict[str, int]]
"""The digest of each value, by file and by name. A class's attribute is named `Class.name`."""


class _SharedRandomness:
    """Stands in for `os.urandom`, so that all test runs of one `failfirst check` draw the same
    UUIDs and secrets.

    Otherwise each such value would differ between the runs without and with the patch, and every
    test that reads the value would have to run.
    """

    def __init__(self) -> None:
        self._real = os.urandom
        self._process = getpid()
        # Each check makes its own copy of this file, and so has its own seed.
        self._generator = random.Random(f"{__file__} {os.stat(__file__).st_ctime_ns}")

    def install(self) -> None:
        """Replace `os.urandom` for the rest of the process."""
        vars(os)["urandom"] = self.urandom
        vars(random)["_urandom"] = self.urandom  # `secrets` draws from this

    def urandom(self, size: int) -> bytes:
        """Return `size` bytes from the seeded generator, or real ones where noted below."""
        # Forked workers must not all draw the same. The record has real randomness too: a test
        # that fails because of this class then differs from the record, and the whole suite runs.
        if getpid() != self._process or recording.records_usage() or size <= 0:
            return self._real(size)
        return self._generator.getrandbits(8 * size).to_bytes(size, "little")


class Snapshots:
    """Takes snapshots. Making one also fixes the random seeds, so that two runs agree."""

    def __init__(self, root: str, ignored_methods: Iterable[str]) -> None:
        # Some libraries pick random names as they are imported.
        random.seed(0)
        _SharedRandomness().install()
        self._root = root
        self._ignored = set(ignored_methods)
        folders = [os.environ[name] for name in ("TMPDIR", "HOME") if name in os.environ]
        self._temporary_path = re.compile("|".join(re.escape(f) + r"[^\s'\":]*" for f in folders))

    def digest(self, value: Any) -> int:
        """Return the digest of one value, such as a fixture's, without that of any class."""
        return Digester(lambda module: False, self._scrub, self._ignored).digest(value)

    def take(self, with_class_attributes: bool) -> Snapshot:
        """Return a snapshot of the process as it is now. It is empty if that fails."""
        gc.collect()  # or a weak reference would depend on when the collector last ran
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return self._take(with_class_attributes)
        except Exception:
            return {}  # failfirst then runs the whole suite, and takes no snapshot
        finally:
            if was_collecting:
                gc.enable()

    def _take(self, with_class_attributes: bool) -> Snapshot:
        """Digest the followed modules' values, the process's settings and Python's own
        registries."""
        followed, standard = self._modules()
        digester = Digester(followed.__contains__, self._scrub, self._ignored)
        snapshot: Snapshot = {}
        for module, namespace in followed.items():
            digests = snapshot.setdefault(channel.absolute(namespace["__file__"]), {})
            for name, value in _named_values(namespace):
                digests[name] = hash((digests.get(name, 0), digester.digest(value)))
                is_own_class = issubclass(type(value), type) and module_of(value) == module
                if with_class_attributes and is_own_class:
                    for attribute, held in class_attributes(value, self._ignored).items():
                        if not is_method(held) and not attribute.startswith("__"):
                            digests[f"{name}.{attribute}"] = digester.digest(held)
        settings = {**_process_settings(), **_replacements(standard, followed)}
        snapshot[PROCESS] = {name: self.digest(value) for name, value in settings.items()}
        for module, namespace in standard.items():
            tables = {f"{module}.{name}": value for name, value in _tables(module, namespace)}
            if tables:
                digests = {name: self.digest(value) for name, value in tables.items()}
                snapshot[f"{PROCESS} {module}"] = digests
        return snapshot

    def _modules(self) -> Tuple[Dict[str, Dict[str, Any]], Dict[str, Dict[str, Any]]]:
        """Return the globals of the project and its libraries, and those of Python's modules."""
        followed, standard = {}, {}
        for name, module in sorted(sys.modules.items(), key=lambda item: item[0]):
            # Python takes the main module apart before the last snapshot.
            if not issubclass(type(module), types.ModuleType) or name.endswith("main__"):
                continue
            namespace = own_dict(module)
            file = namespace.get("__file__")
            is_installed = type(file) is str and "-packages" in file
            if type(file) is not str or (file.startswith(_LIBRARY) and not is_installed):
                standard[name] = namespace
            elif not _TEST_TOOLS.match(name) or (file.startswith(self._root) and not is_installed):
                followed[name] = namespace
        return followed, standard

    def _scrub(self, text: str) -> str:
        """Replace the paths that differ between runs with fixed names."""
        return self._temporary_path.sub("<temporary>", text.replace(self._root, "<root>"))


def _named_values(namespace: Dict[str, Any]) -> Iterable[Tuple[str, Any]]:
    """Return a module's globals, without those that Python keeps for itself."""
    items = list(namespace.items())
    return [(name, value) for name, value in items if type(name) is str and name not in BOOKKEEPING]


def _tables(module: str, namespace: Dict[str, Any]) -> Iterable[Tuple[str, Any]]:
    """Yield the public registries of one of Python's modules, such as `mimetypes.types_map`."""
    if module in _MODULES_WITH_OWN_RECORDS:
        return
    for name, value in _named_values(namespace):
        if type(value) in (dict, list, set) and not name.startswith("_"):
            yield name, value


def _process_settings() -> Dict[str, Any]:
    """Return settings such as the working folder and the locale, by names that a user can read."""
    settings: Dict[str, Any] = {
        "the working folder": os.path.realpath("."),
        "sys.path": [entry for entry in sys.path if "failfirst" not in str(entry)],
        "the warning filters": warnings.filters,
        "the recursion limit": sys.getrecursionlimit(),
    }
    for name, value in os.environ.items():
        if not name.startswith(_RUNNERS_VARIABLES):
            settings[f"the variable {name}"] = value
    # A module that is not loaded has its default settings, which are left out.
    if "locale" in sys.modules:
        locale = sys.modules["locale"]
        if locale.setlocale(locale.LC_TIME) != "C" or locale.setlocale(locale.LC_NUMERIC) != "C":
            settings["the locale"] = locale.setlocale(locale.LC_ALL)
    if "decimal" in sys.modules:
        context = sys.modules["decimal"].getcontext()
        if (context.prec, context.rounding) != (28, "ROUND_HALF_EVEN"):
            settings["the decimal context"] = context.prec, context.rounding
    if "_csv" in sys.modules:
        csv = sys.modules["_csv"]
        for name in set(csv.list_dialects()) - {"excel", "excel-tab", "unix"}:
            dialect = csv.get_dialect(name)
            options = [getattr(dialect, each) for each in dir(dialect) if each[0] != "_"]
            settings[f"the CSV dialect {name}"] = options
    if "logging" in sys.modules:
        settings.update(_logging_settings(sys.modules["logging"]))
    return settings


def _logging_settings(logging: Any) -> Dict[str, Any]:
    """Return the level, handlers and filters of each logger that is not at its defaults."""
    settings: Dict[str, Any] = {"logging.disable": logging.root.manager.disable}
    for name, logger in [("root", logging.root), *logging.root.manager.loggerDict.items()]:
        if not isinstance(logger, logging.Logger):
            continue
        if logger.level or logger.disabled or not logger.propagate:
            settings[f"the logger {name}"] = logger.level, logger.disabled, logger.propagate
        handlers = [each for each in logger.handlers if _is_projects_handler(each)]
        if handlers or logger.filters:
            outputs = [(type(each), each.level, each.formatter, each.filters) for each in handlers]
            settings[f"the output of the logger {name}"] = outputs, logger.filters
    return settings


def _is_projects_handler(handler: Any) -> bool:
    """Return False for a NullHandler, which libraries add on import, and for pytest's handlers."""
    kind = type(handler)
    return kind.__name__ != "NullHandler" and not _TEST_TOOLS.match(module_of(kind))


def _replacements(standard: Dict[str, Dict[str, Any]], followed: Dict[str, Any]) -> Dict[str, Any]:
    """Return what the project has put into Python's own modules, as by monkeypatching."""
    found = {}
    for module, namespace in standard.items():
        for name, value in _named_values(namespace):
            if type(value) is types.FunctionType:
                origin = value.__globals__.get("__name__")
            else:
                origin = module_of(value if issubclass(type(value), type) else type(value))
            is_mock = origin == "unittest.mock" and not module.startswith("unittest")
            if is_mock or (origin in followed and module != "sys"):
                found[f"{module}.{name}"] = origin
    return found
