"""The tools that change files. The phase that offers them decides which files may be changed.

A workspace is the throwaway copy of the project in which the model works, and `workspace.base` is
the project without the model's changes. The tools' docstrings are sent to the model. So is the text
of a `Refusal`, as the tool's answer.
"""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Refusal
from failfirst.agents.tools.reading import RepoPath, existing_file, repo_path
from failfirst.workspace.files import File, folders_above
from failfirst.workspace.workspace import Workspace

WriteCheck = Callable[[str, File], None]
"""Raises Refusal for a file that may not be written."""


class EditTools:
    """Each public method is a tool. `check_write` is asked before every write, and `on_change` is
    called after it."""

    def __init__(
        self, workspace: Workspace, check_write: WriteCheck, on_change: Callable[[], None]
    ) -> None:
        self._workspace, self._check_write, self._on_change = workspace, check_write, on_change

    def create_file(self, path: RepoPath, content: str) -> str:
        """Write a new file, or rewrite one that you created."""
        path = repo_path(self._workspace, path)
        file = File(content.encode(errors="replace"))
        self._check_write(path, file)
        if path in self._workspace.base.paths:
            raise Refusal(f"{path} exists. Change it with edit_file or append_to_file.")
        others = {*self._workspace.base.paths, *self._workspace.changes()}
        if others & set(folders_above(path)) or any(p.startswith(f"{path}/") for p in others):
            raise Refusal(f"{path} is a folder, or lies below a file.")
        return self._save(path, file)

    def edit_file(
        self,
        path: RepoPath,
        old: Annotated[str, Field(min_length=1, description="Text that occurs exactly once.")],
        new: str,
    ) -> str:
        """Replace one passage of a file."""
        path = repo_path(self._workspace, path)
        file = existing_file(self._workspace, path)
        self._check_write(path, file)
        count = file.data.count(_with_line_endings_of(file, old))
        if count != 1:
            advice = "Include more of the lines around it." if count else "Copy it exactly."
            raise Refusal(f"`old` occurs {count} times in {path}. {advice}")
        return self._save(
            path,
            File(
                file.data.replace(
                    _with_line_endings_of(file, old), _with_line_endings_of(file, new)
                ),
                file.mode,
            ),
        )

    def append_to_file(self, path: RepoPath, content: str) -> str:
        """Add text at the end of a file. Begin it with the blank lines that it needs."""
        path = repo_path(self._workspace, path)
        file = existing_file(self._workspace, path)
        self._check_write(path, file)
        gap = "" if file.data.endswith(b"\n") or not file.data else "\n"
        added = _with_line_endings_of(file, gap + content.rstrip("\n") + "\n")
        return self._save(path, File(file.data + added, file.mode))

    def revert_file(self, path: RepoPath) -> str:
        """Undo all your changes to a file. A file that you created is deleted."""
        path = repo_path(self._workspace, path)
        if path not in self._workspace.changes():
            raise Refusal(f"You have not changed {path}.")
        self._workspace.write(path, self._workspace.base.read(path))
        self._on_change()
        return f"Reverted {path}."

    def _save(self, path: str, file: File) -> str:
        self._workspace.write(path, file)
        self._on_change()
        return f"Saved {path} ({len(file.data.splitlines())} lines)."


def _with_line_endings_of(file: File, text: str) -> bytes:
    """Encode the text with the line endings that the file uses, which a model cannot see."""
    is_crlf = file.data.count(b"\r\n") * 2 > file.data.count(b"\n")
    return (
        text.replace("\r\n", "\n")
        .replace("\n", "\r\n" if is_crlf else "\n")
        .encode(errors="replace")
    )
