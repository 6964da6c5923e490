"""Making one Go project ready for test runs.

This also compiles the base (the code without the patch) once, to fill the build cache. Tests then
run in workspaces, which are throwaway copies of the base.
"""

from collections.abc import Mapping
from pathlib import Path

from failfirst.errors import SetupError
from failfirst.languages.go import modules
from failfirst.languages.go.dependencies import find_module_cache, read_manifests
from failfirst.languages.go.installation import GoInstallation, find_installation
from failfirst.languages.go.reading.rules import GoRules
from failfirst.languages.go.running.build_cache import GoBuildCache
from failfirst.languages.go.running.building import GoBuilder
from failfirst.languages.go.running.command import parse_command
from failfirst.languages.go.running.packages import PackageFinder
from failfirst.languages.go.running.runner import GoRunner
from failfirst.languages.go.running.shell import Shell
from failfirst.languages.go.running.warming import warm_up
from failfirst.languages.toolchain import Preparation, Toolchain
from failfirst.workspace.environment import SYSTEM_PATH, Environment
from failfirst.workspace.files import File
from failfirst.workspace.pool import WorkspacePool
from failfirst.workspace.process import ProcessLimits

_NOTES_FOR_TEST_WRITERS = """\
This is a Go project. Add a new function `func TestSomething(t *testing.T)` to a `_test.go` file \
in the folder of the package that it tests, and fail it with `t.Errorf` or `t.Fatalf`. Its id is \
`path/to/file_test.go::TestSomething`. It must compile on the unfixed code, so call only what \
exists there. Do not add `TestMain`, `init`, a build tag or a module, and do not add a row to an \
existing test's table."""


def prepare_toolchain(preparation: Preparation) -> Toolchain:
    """Find Go and the project's dependencies. Raises SetupError if either is missing."""
    base, settings = preparation.base, preparation.settings
    if settings.image:
        raise SetupError(
            "failfirst cannot run a Go project's tests in a container image.",
            "Leave out --image, and it uses the `go` on your PATH.",
        )
    command = parse_command(settings.test_command)
    go = find_installation(base.folder / preparation.folder)
    manifests = read_manifests(preparation)
    finder = PackageFinder(preparation.folder, command)
    module_cache = find_module_cache(preparation, go, manifests, finder.suite_modules(base.paths))
    # A checkout can choose flags and variables, and some of those make Go start other programs. So
    # projects share a cache only if they agree on them. Build tags can do no such harm.
    flags = [flag for flag in command.build_flags if not flag.startswith("-tags=")]
    build_settings = repr((go.root, go.version, go.variables, flags, sorted(settings.env.items())))
    cache = GoBuildCache.for_project(build_settings, manifests, preparation.scratch)
    builder = GoBuilder(command, preparation.scratch)

    def make_runner(workspaces: WorkspacePool) -> GoRunner:
        with workspaces.open() as workspace:
            _require_relative_folders(manifests, base.checkout.root, workspace.root)
            warm_up(Shell(workspace, cache), finder, builder, go, preparation.emit)
        return GoRunner(finder, builder, cache, settings.timeout, base.paths)

    environment = Environment(
        checkout=base.checkout.root,
        limits=ProcessLimits(settings.timeout, settings.max_memory),
        readable=[*go.folders, *cache.layers, *([module_cache] if module_cache else [])],
        defaults=_variables(go, module_cache),
        overrides=settings.env,
    )
    return Toolchain(
        str(go.program),
        go.version,
        environment,
        GoRules(base),
        make_runner,
        _NOTES_FOR_TEST_WRITERS,
    )


def _variables(go: GoInstallation, module_cache: Path | None) -> dict[str, str]:
    variables = {
        **go.variables,
        "PATH": f"{go.program.parent}:{SYSTEM_PATH}",
        "GOROOT": str(go.root),
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        # A test could leave settings in its home folder, and so alter the next build.
        "GOENV": "off",
    }
    if module_cache:
        variables["GOMODCACHE"] = str(module_cache)
    return variables


def _require_relative_folders(manifests: Mapping[str, File], checkout: Path, root: Path) -> None:
    """Raise SetupError if a manifest would lead from a copy at `root` back to the checkout."""
    if root == checkout:
        return
    for path, file in manifests.items():
        for folder in modules.local_folders(modules.text_of_file(file)):
            if Path(folder).is_absolute() and Path(folder).resolve().is_relative_to(checkout):
                raise SetupError(
                    f"{path} names {folder} by its absolute path. This sandbox runs tests on a "
                    "copy, so they would use that code without the patch.",
                    "Make the path relative, or use --sandbox bubblewrap.",
                )
