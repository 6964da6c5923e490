"""The tools that show a file and list a folder, and the checks on a path that a model gives.

A workspace is the throwaway copy of the project in which the model works, and `workspace.base` is
the project without the model's changes. The tools' docstrings are sent to the model. So is the text
of a `Refusal`, as the tool's answer.
"""

import difflib
from collections import Counter
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Refusal
from failfirst.workspace.files import LINK, File, UnsafePath, checked
from failfirst.workspace.workspace import Workspace

MAX_LINES = 300
_MAX_CHARACTERS = 16_000
_MAX_ENTRIES = 200
RepoPath = Annotated[str, Field(description="Relative to the repository's root.")]


def repo_path(workspace: Workspace, path: str) -> str:
    """Return a model's path as one from the checkout's root, or raise Refusal if it leads outside.
    The absolute paths that tracebacks and shell commands print are accepted too."""
    try:
        return checked(path.removeprefix(f"{workspace.root}/"))
    except UnsafePath as error:
        raise Refusal(f"{error}.") from error


def existing_file(workspace: Workspace, path: str) -> File:
    """Return a regular file of the workspace. Raises Refusal, suggesting similar paths, if there is
    none."""
    file = workspace.read(path)
    if file is None:
        name = PurePosixPath(path).name
        namesakes = [other for other in workspace.base.paths if other.endswith(f"/{name}")]
        close = difflib.get_close_matches(path, sorted(namesakes or workspace.base.paths)[:5000])
        raise Refusal(
            f"There is no file {path}." + (f" Close: {', '.join(close)}" if close else "")
        )
    if file.mode == LINK:
        raise Refusal(f"{path} is a link to {file.data.decode(errors='replace')}.")
    return file


class ReadTools:
    """Each public method is a tool."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def read_file(
        self,
        path: RepoPath,
        start_line: Annotated[int, Field(ge=1)] = 1,
        end_line: int | None = None,
    ) -> str:
        """Show a file with line numbers, up to 300 lines at a time."""
        path = repo_path(self._workspace, path)
        data = existing_file(self._workspace, path).data
        if b"\0" in data[:8000]:
            raise Refusal(f"{path} is a binary file of {len(data):,} bytes.")
        lines = data.splitlines()
        last = min(len(lines), end_line or len(lines), start_line + MAX_LINES - 1)
        if last < start_line:
            return f"{path} has {len(lines)} lines, and none in that range."
        shown, size = [], 0
        for number in range(start_line, last + 1):
            shown.append(f"{number}\t{lines[number - 1][:1000].decode(errors='replace')}")
            if (size := size + len(shown[-1])) > _MAX_CHARACTERS:
                break
        return "\n".join([f"{path}, lines {start_line}-{number} of {len(lines)}", *shown])

    def list_files(self, folder: RepoPath = ".") -> str:
        """List one folder's files and subfolders."""
        is_root = folder.strip("/") in ("", ".") or folder == str(self._workspace.root)
        prefix = "" if is_root else f"{repo_path(self._workspace, folder)}/"
        changes = self._workspace.changes()
        paths = (p for p in {*self._workspace.base.paths, *changes} if changes.get(p, True))
        below = (path.removeprefix(prefix) for path in paths if path.startswith(prefix))
        entries = Counter("".join(path.partition("/")[:2]) for path in below)
        if not entries:
            raise Refusal(f"There is no folder {folder}.")
        lines = [f"{e} ({n} files)" if e.endswith("/") else e for e, n in sorted(entries.items())]
        if len(lines) > _MAX_ENTRIES:
            lines = [*lines[:_MAX_ENTRIES], f"... and {len(lines) - _MAX_ENTRIES} more"]
        return "\n".join(lines)
