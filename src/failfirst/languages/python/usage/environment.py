"""Choosing the file in which a project's record of what each test uses is kept.

The file's name is a hash of everything outside the project that can change what a test does, such
as the interpreter and its libraries. So a record is never used in another environment.
"""

import hashlib
import re
from pathlib import Path

from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.interpreter import Interpreter
from failfirst.languages.python.usage.record import default_folder
from failfirst.protocols import Sandbox
from failfirst.settings import Settings
from failfirst.workspace.container import Container
from failfirst.workspace.environment import Environment

# Any change to how usage is recorded or read makes a new name, so no record is ever misread.
_OWN_CODE = [Path(__file__).parent, Path(__file__).parents[1] / "running/probe"]


def record_file(
    files: PythonFiles,
    settings: Settings,
    interpreter: Interpreter,
    sandbox: Sandbox,
    environment: Environment,
) -> Path:
    """Return where the record of this project, in this environment, is kept."""
    facts = [
        sorted(files.packages.names),
        files.folder,
        interpreter.version,
        [str(site) for site in interpreter.sites],
        _installed(files, interpreter),
        sandbox.image.id if isinstance(sandbox, Container) else sandbox.name,
        sorted({**environment.inherited_variables(), **settings.env}.items()),
        (settings.runner, settings.test_command, settings.build, settings.allow_network),
        [file.read_bytes() for folder in _OWN_CODE for file in sorted(folder.glob("*.py"))],
    ]
    folder = Path(settings.record_dir).expanduser() if settings.record_dir else default_folder()
    return folder / f"{hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]}.zip"


def _installed(files: PythonFiles, interpreter: Interpreter) -> list[str]:
    """Return each library's name and version. The project's own version may change every commit."""
    own = {name.lower() for name in files.packages.names}
    entries = (entry.name for site in interpreter.sites for entry in site.glob("*-info"))
    return sorted(name for name in entries if re.split(r"[-.]", name.lower())[0] not in own)
