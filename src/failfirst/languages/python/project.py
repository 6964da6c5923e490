"""Opening a Python project: finding its interpreter, packages and runner, and checking them.

This is where all the other parts of the Python support are created and connected. The *base* is the
project before the patch. A *workspace* is a throwaway copy of it in the sandbox. The *probe* is
failfirst's code that runs inside the project's interpreter and reports on the tests.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from failfirst.errors import InputError, SetupError
from failfirst.judge.outcomes import Failure
from failfirst.judge.running.cached_runner import CachedRunner
from failfirst.languages.paths import patterns_from
from failfirst.languages.project import PYTHON
from failfirst.languages.python.behaviour.comparer import PythonComparer
from failfirst.languages.python.binaries import Binaries
from failfirst.languages.python.build import ExtensionBuilder
from failfirst.languages.python.environment import (
    choose_interpreter,
    choose_python_sandbox,
    python_environment,
)
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.for_agents import (
    PythonPromptFacts,
    PythonRepairerSupport,
    PythonTesterSupport,
)
from failfirst.languages.python.gate.rules import PythonGateRules
from failfirst.languages.python.interpreter import Interpreter
from failfirst.languages.python.language import Python
from failfirst.languages.python.layout import Layout
from failfirst.languages.python.packages import editable_dependencies, find_packages
from failfirst.languages.python.parser import Parser
from failfirst.languages.python.ranking import NameRanking
from failfirst.languages.python.read_source import PythonSourceReader
from failfirst.languages.python.read_tests import PythonTestReader
from failfirst.languages.python.running.bytecode import Bytecode
from failfirst.languages.python.running.detection import detect_runner
from failfirst.languages.python.running.imports import Imports
from failfirst.languages.python.running.probe_channel import ProbeChannel, install_probe
from failfirst.languages.python.running.runner import PythonRunner
from failfirst.languages.python.symbols import PythonSymbolFinder
from failfirst.languages.python.usage.environment import record_file
from failfirst.languages.python.usage.selector import PythonSelector
from failfirst.languages.python.usage.store import RecordStore
from failfirst.languages.toolchain import Preparation
from failfirst.protocols import Sandbox
from failfirst.runs.events import Emit, discard
from failfirst.settings import Settings
from failfirst.workspace.base import AS_IT_STANDS, Base, Origin
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.pool import WorkspacePool
from failfirst.workspace.scratch import scratch_folder


@dataclass(frozen=True)
class PythonProject(PythonFiles):
    """An open project: the parts that `open_project` made. It satisfies
    `languages.project.Project`.

    It does nothing itself, so code that needs only one part should take that part.
    """

    settings: Settings
    workspaces: WorkspacePool
    language: Python
    runner: PythonRunner
    selector: PythonSelector
    comparer: PythonComparer
    interpreter: Interpreter
    imports: Imports
    binaries: Binaries
    installed: frozenset[str]
    """Which of the project's packages, and of the test tools that matter, the interpreter finds."""
    import_failure: Failure | None
    """What goes wrong when the main package is imported, if anything does."""

    language_name = PYTHON
    symbols = PythonSymbolFinder()

    @property
    def program(self) -> str:
        return str(self.interpreter.executable)

    @property
    def version(self) -> str:
        return self.interpreter.release

    @cached_property
    def for_prompts(self) -> PythonPromptFacts:
        return PythonPromptFacts(self)

    @property
    def for_testers(self) -> PythonTesterSupport:
        return PythonTesterSupport(self)

    @property
    def for_repairers(self) -> PythonRepairerSupport:
        return PythonRepairerSupport(self)


@contextlib.contextmanager
def open_project(
    checkout: Checkout, settings: Settings, origin: Origin = AS_IT_STANDS, emit: Emit = discard
) -> Iterator[PythonProject]:
    """Open a checkout that is known to be Python, as a benchmark's task is. Every workspace is
    removed on leaving. The commands use `languages.opening`, which detects the language."""
    with scratch_folder() as scratch:
        with contextlib.closing(choose_python_sandbox(settings, scratch)) as sandbox:
            base = Base(checkout, scratch, origin, emit)
            folder = str(checkout.project.relative_to(checkout.root))
            yield prepare_python_project(
                Preparation(base, folder, settings, sandbox, scratch, emit)
            )
        base.close()


def prepare_python_project(preparation: Preparation) -> PythonProject:
    """Make a Python project ready for test runs."""
    base, settings, sandbox = preparation.base, preparation.settings, preparation.sandbox
    interpreter = choose_interpreter(preparation)
    files = _read_files(base, settings, interpreter)
    return _prepare(files, settings, interpreter, sandbox, preparation.scratch, preparation.emit)


def _read_files(base: Base, settings: Settings, interpreter: Interpreter) -> PythonFiles:
    """Sort the base's files, and find its packages. Raises InputError if it has none."""
    folder = str(base.checkout.project.relative_to(base.checkout.root))
    layout = Layout(
        base.paths,
        base.text,
        source=patterns_from(folder, settings.source_paths),
        tests=patterns_from(folder, settings.test_paths),
        products=base.products,
    )
    packages = find_packages(base, layout, interpreter)
    if not packages.names:
        raise InputError(
            f"Found no Python package or module in {base.checkout.project}, and no test suite in "
            "another language.",
            "Give the project's folder as --repo, or name its test runner with --runner. Any "
            "runner that writes JUnit XML works with --runner junit --test-command 'CMD {junit}'. "
            "If the project is Python and all compiled, build it in place.",
        )
    return PythonFiles(base, folder, layout, packages)


def _prepare(
    files: PythonFiles,
    settings: Settings,
    interpreter: Interpreter,
    sandbox: Sandbox,
    scratch: Path,
    emit: Emit,
) -> PythonProject:
    """Check in the sandbox that the packages are imported from the workspace, and not from an
    installed copy. Then detect the test runner and create the other parts."""
    base, folder, layout, packages = files.base, files.folder, files.layout, files.packages
    probe = install_probe(scratch / "probe")
    readable = [probe, *editable_dependencies(base, packages, interpreter)]
    environment = python_environment(interpreter, settings, packages.roots, readable)
    is_isolated = sandbox.confines and not settings.allow_network
    workspaces = WorkspacePool(base, sandbox, environment, scratch, is_isolated=is_isolated)
    main_package = next(iter(packages.names))
    bytecode = Bytecode(base, interpreter, sandbox, main_package, workspaces.base_lock)
    binaries = Binaries(base, packages, interpreter)
    builder = ExtensionBuilder(base, workspaces, binaries, settings.build, folder)
    if settings.build:
        emit("stage", name="build")
        builder.build_base()

    channel, imports = ProbeChannel(probe, interpreter), Imports(base, packages, interpreter)
    argv = ["python", "-m", "failfirst_probe.check_imports", *packages.names]
    with workspaces.open() as workspace:
        import_check = channel.run(workspace, argv, cwd=folder, env={})
    if not import_check.findings:
        raise SetupError(
            f"{interpreter.executable} does not run in the sandbox: {import_check.trouble()}",
            "Check --python, or try an interpreter that needs nothing outside its own folder.",
        )
    binaries.note_loaded(import_check.modules)
    bytecode.add(import_check.modules.values())
    origins = import_check.findings[0]["origins"]
    main_origin = channel.path_shortener(workspace)(origins[main_package] or "<nowhere>")
    imports.require_from_workspace({**import_check.modules, main_package: main_origin})
    installed = frozenset(name for name, origin in origins.items() if origin)
    builder.has_cython = "Cython" in installed
    for text in (*imports.redirections(), *binaries.staleness_warnings()):
        emit("note", text=text)

    try:
        command = detect_runner(base, layout, settings, installed)
    except SetupError as error:
        cause = f"{error.cause} The interpreter is {interpreter.executable}."
        raise SetupError(cause, error.next_step) from error
    parser = Parser(interpreter, workspaces)
    language = Python(
        files,
        parser,
        PythonTestReader(files, parser, command.protocol, str(interpreter.executable)),
        PythonSourceReader(files, parser, command.name),
        builder,
        PythonGateRules(files, allow_network=settings.allow_network),
    )
    has_model = bool(settings.model or settings.repairer_model) and not settings.no_model
    runner = PythonRunner(
        command, folder, workspaces, channel, layout, imports, binaries, bytecode, has_model
    )
    store = RecordStore(
        record_file(files, settings, interpreter, sandbox, environment),
        files,
        parser,
        CachedRunner(base, workspaces, runner),
        settings.timeout,
        emit,
    )
    ranking = NameRanking(files, language.source)
    return PythonProject(
        base=base,
        folder=folder,
        layout=layout,
        packages=packages,
        settings=settings,
        workspaces=workspaces,
        language=language,
        runner=runner,
        selector=PythonSelector(files, parser, settings, ranking, store),
        comparer=PythonComparer(files, parser, runner),
        interpreter=interpreter,
        imports=imports,
        binaries=binaries,
        installed=installed,
        import_failure=import_check.findings[-1].get("failure"),
    )
