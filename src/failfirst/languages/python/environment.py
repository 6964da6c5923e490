"""Where a Python project's commands run: the sandbox, the interpreter and their variables."""

from collections.abc import Sequence
from pathlib import Path

from failfirst.languages.python.image_interpreter import ImagePython
from failfirst.languages.python.interpreter import Interpreter
from failfirst.protocols import Sandbox
from failfirst.settings import Settings
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.choice import choose_sandbox
from failfirst.workspace.container import Container
from failfirst.workspace.environment import SYSTEM_PATH, Environment, ImportPath
from failfirst.workspace.process import Limits

_INHERITED = ("DJANGO_SETTINGS_MODULE", "OPENBLAS_*", "OMP_*", "MKL_*")


def choose_python_sandbox(settings: Settings, scratch: Path) -> Sandbox:
    """Return the sandbox that the settings ask for. In an image, --python also runs its guest."""
    return choose_sandbox(
        settings, scratch, lambda image, empty: ImagePython.find(image, settings.python, empty)
    )


def choose_interpreter(settings: Settings, checkout: Checkout, sandbox: Sandbox) -> Interpreter:
    """Return the interpreter that runs the tests. `sandbox` is from `choose_python_sandbox`."""
    if isinstance(sandbox, Container):
        assert isinstance(sandbox.guest, ImagePython)
        return sandbox.guest.interpreter(checkout, sandbox.image)
    return Interpreter.find(settings.python, checkout)


def python_environment(
    interpreter: Interpreter,
    settings: Settings,
    import_roots: Sequence[str] = (),
    readable: Sequence[Path] = (),
) -> Environment:
    """Return what a workspace needs in order to run `interpreter`.

    `import_roots` are the folders of the view that go first on PYTHONPATH. `readable` is mounted
    read-only, as the interpreter's own folders are.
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
        limits=Limits(settings.timeout, settings.max_memory),
        readable=mounted,
        inherited=inherited,
        defaults=defaults,
        overrides=settings.env,
        import_path=ImportPath("PYTHONPATH", import_roots, user_site),
    )
