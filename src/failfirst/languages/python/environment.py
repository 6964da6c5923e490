"""Choosing the sandbox, the interpreter and the environment variables for a Python project.

Every command of the project, such as a test run or a build, is started with these.
"""

from collections.abc import Sequence
from pathlib import Path

from failfirst.errors import InputError
from failfirst.languages.python.image_interpreter import ImagePython
from failfirst.languages.python.install import CachedEnvironment
from failfirst.languages.python.interpreter import Interpreter, existing_environment
from failfirst.languages.toolchain import Preparation
from failfirst.protocols import Sandbox
from failfirst.settings import Settings
from failfirst.workspace.choice import choose_sandbox
from failfirst.workspace.container import Container
from failfirst.workspace.environment import SYSTEM_PATH, Environment, ImportPath
from failfirst.workspace.process import ProcessLimits

# The user's environment variables that are passed on to the project's commands.
_INHERITED = ("DJANGO_SETTINGS_MODULE", "OPENBLAS_*", "OMP_*", "MKL_*")


def choose_python_sandbox(settings: Settings, scratch: Path) -> Sandbox:
    """Return the sandbox that the settings ask for.

    In a container, failfirst's own helper program also needs a Python. It uses the one that
    --python names, or else the image's default.
    """
    return choose_sandbox(
        settings, scratch, lambda image, empty: ImagePython.find(image, settings.python, empty)
    )


def choose_interpreter(preparation: Preparation) -> Interpreter:
    """Return the interpreter that runs the tests.

    In order of preference, that is the container image's Python, the environment that --install
    builds, the user's own interpreter, or an environment that an earlier --install built.
    `preparation.sandbox` must come from `choose_python_sandbox`.
    """
    settings, sandbox = preparation.settings, preparation.sandbox
    checkout = preparation.base.checkout
    if isinstance(sandbox, Container):
        if settings.install:
            raise InputError(
                "--install cannot install into an image.",
                "Give an image that has the project's dependencies, or leave out --image.",
            )
        assert isinstance(sandbox.guest, ImagePython)
        return sandbox.guest.interpreter(checkout, sandbox.image)
    if settings.install or not (settings.python or existing_environment(checkout)):
        cached = CachedEnvironment(preparation)
        if settings.install or cached.is_built:
            return Interpreter.find(str(cached.use()), checkout)
    return Interpreter.find(settings.python, checkout)


def python_environment(
    interpreter: Interpreter,
    settings: Settings,
    import_roots: Sequence[str] = (),
    readable: Sequence[Path] = (),
) -> Environment:
    """Return the mounts, variables and limits that a command needs in order to run `interpreter`.

    `import_roots` are the project's folders that go first on PYTHONPATH. `readable` lists more
    folders to mount read-only, as the interpreter's own are.
    """
    mounted = [*interpreter.folders, *readable]
    inherited = [*_INHERITED]
    defaults = {
        "PATH": f"{interpreter.executable.parent}:{SYSTEM_PATH}",
        "PYTHONUNBUFFERED": "1",
        # Without a sandbox, bytecode would land in a .venv inside the checkout.
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    if interpreter.image_variables is None:
        mounted += sorted(Path("/etc").glob("python3*"))  # Debian keeps sitecustomize there
        inherited.append("LD_LIBRARY_PATH")  # not for an image: it names the host's folders
    else:
        defaults |= interpreter.image_variables
    user_site = [interpreter.user_site] if interpreter.user_site else []
    return Environment(
        checkout=interpreter.checkout,
        limits=ProcessLimits(settings.timeout, settings.max_memory),
        readable=mounted,
        inherited=inherited,
        defaults=defaults,
        overrides=settings.env,
        import_path=ImportPath("PYTHONPATH", import_roots, user_site),
    )
