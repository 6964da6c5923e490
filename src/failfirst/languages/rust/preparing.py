"""Making a Rust project ready for test runs.

`base` is the project's code without the patch. Tests run in workspaces, which here are throwaway
copies of the base, and not cargo's workspaces.
"""

from failfirst.errors import SetupError
from failfirst.languages.rust.cargo_home import choose_cargo_home
from failfirst.languages.rust.compiler import channel_of, find_compiler
from failfirst.languages.rust.reading.rules import RustRules
from failfirst.languages.rust.running.build_cache import CargoBuildCache
from failfirst.languages.rust.running.cargo import Cargo
from failfirst.languages.rust.running.dependencies import compile_dependencies
from failfirst.languages.rust.running.runner import CargoRunner
from failfirst.languages.rust.running.suite_command import SuiteCommand
from failfirst.languages.toolchain import Preparation, Toolchain
from failfirst.workspace.environment import SYSTEM_PATH, Environment
from failfirst.workspace.pool import WorkspacePool
from failfirst.workspace.process import ProcessLimits

_NOTES_FOR_TEST_WRITERS = """\
Put a new test in a file that holds only tests, and never in a source file, even if the project \
keeps unit tests there. That is usually tests/NAME.rs in the folder that has the package's \
Cargo.toml: cargo finds a new file there by itself. Such a file sees only the crate's public API, \
through `use crate_name::...`. Write `#[test] fn name() { ... }`, and state what you expect with \
`assert_eq!` or `assert!`, not with `unwrap` alone. You cannot change Cargo.toml, so use only the \
dependencies that it has. The test's id is `tests/NAME.rs::name`, with the path from the \
repository's root, or `tests/NAME.rs::module::name` inside a module."""


def prepare(preparation: Preparation) -> Toolchain:
    """Find the toolchain and the dependencies. Raises SetupError if something is missing."""
    base, folder, settings = preparation.base, preparation.folder, preparation.settings
    if preparation.sandbox.name == "container":
        raise SetupError(
            "failfirst cannot run Rust tests in a container image.",
            "Leave out --image, or use --runner junit with a --test-command that writes JUnit XML.",
        )
    command = SuiteCommand.of(base, folder, settings.test_command)
    compiler = find_compiler(command.channel or channel_of(base, folder))
    home = choose_cargo_home(preparation, compiler)
    environment = Environment(
        checkout=base.checkout.root,
        limits=ProcessLimits(settings.timeout, settings.max_memory),
        readable=[compiler.sysroot, compiler.cargo, *home.readable],
        inherited=("RUSTFLAGS", "RUSTDOCFLAGS", "RUST_MIN_STACK"),
        defaults={
            "PATH": f"{compiler.rustc.parent}:{SYSTEM_PATH}",
            "CARGO_HOME": str(home.folder),
            "CARGO_NET_OFFLINE": "true",
            "CARGO_INCREMENTAL": "0",
        },
        overrides=settings.env,
    )

    def make_runner(workspaces: WorkspacePool) -> CargoRunner:
        cargo = Cargo(compiler, folder, command)
        dependencies = compile_dependencies(preparation, cargo, home, workspaces)
        builds = CargoBuildCache(preparation.scratch / "cargo-builds", dependencies)
        return CargoRunner(cargo, builds, settings.timeout)

    return Toolchain(
        program=str(compiler.cargo),
        version=compiler.version,
        environment=environment,
        rules=RustRules(base, folder),
        make_runner=make_runner,
        notes_for_test_writers=_NOTES_FOR_TEST_WRITERS,
    )
