"""Stored copies of a user's project, from which training tasks are checked out.

`failfirst train tasks` makes tasks by planting bugs in a project. Each task holds only its bug, as
a patch, and the git tree id of a copy that is kept in the user's data folder.
"""

import json
import shutil
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

import platformdirs

from failfirst.bench.task import Planted
from failfirst.errors import InputError
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.project import PythonProject
from failfirst.workspace.git import GitError, git

# The settings that are stored with a copy. --env is left out because its values may be secrets, and
# --build because the copy already has the built files.
_KEPT = {"runner", "test_command", "source_paths", "test_paths", "image"}
_DESCRIPTION = "project.json"


def store_project_copy(project: PythonProject) -> None:
    """Store the project's files, and the settings that run its tests, under its tree id."""
    home = _folder_of_copy(project.base.tree)
    home.mkdir(parents=True, exist_ok=True)
    settings = project.settings.model_dump(mode="json", include=_KEPT, exclude_unset=True)
    settings["python"] = str(project.interpreter.executable)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        copy, description = Path(scratch, "files"), Path(scratch, _DESCRIPTION)
        if not (home / copy.name).exists():
            skip = shutil.ignore_patterns(".git", "__pycache__")
            shutil.copytree(project.base.folder, copy, symlinks=True, ignore=skip)
            for path in _stale_copies(project):
                (copy / path).unlink(missing_ok=True)
            copy.rename(home / copy.name)
        description.write_text(json.dumps([project.folder, settings]))
        description.replace(home / _DESCRIPTION)


def describe_project_copy(tree: str) -> tuple[str, dict[str, Any]]:
    """Return the project's subfolder in a stored copy, and its settings. Raises InputError if there
    is no such copy."""
    try:
        folder, settings = json.loads((_folder_of_copy(tree) / _DESCRIPTION).read_bytes())
    except FileNotFoundError as error:
        raise InputError(
            "These tasks were planted in a project that your data folder does not have.",
            "Run `failfirst train tasks` on this machine, in a checkout with the same files.",
        ) from error
    return folder, settings


def checkout_with_bug(planted: Planted, repo: Path) -> None:
    """Make a checkout that has the bug, and no history in which to find the fix."""
    shutil.copytree(_folder_of_copy(planted.tree) / "files", repo, symlinks=True)
    git(repo, "init", "-q", "--template=")
    (repo / ".git/info").mkdir()
    (repo / ".git/info/attributes").write_text("* -text -ident -working-tree-encoding\n")
    try:
        git(repo, "apply", "--whitespace=nowarn", stdin=planted.patch.encode())
    except GitError as error:
        raise InputError(
            f"The bug in {planted.function} cannot be planted: {error.complaint}",
            "Make the tasks again with `failfirst train tasks`.",
        ) from error
    git(repo, "-c", "core.compression=0", "add", "--all", "--force")


def _stale_copies(files: PythonFiles) -> list[str]:
    """Return the ignored files that are copies of modules, such as those in `build/lib`. They would
    give away the code without its bug."""
    modules = {
        PurePosixPath(path).relative_to(root).parts
        for path in files.base.paths
        for root in {".", *files.packages.roots}
        if path.endswith(".py") and PurePosixPath(path).is_relative_to(root)
    }
    copies = []
    for path in files.base.products:
        parts = PurePosixPath(path).parts
        if any(parts[start:] in modules for start in range(len(parts))):
            copies.append(path)
    return copies


def _folder_of_copy(tree: str) -> Path:
    """Return the folder in which the copy with this tree id is kept."""
    # Earlier releases stored copies under this name.
    return platformdirs.user_data_path("failfirst") / "seedbeds" / tree
