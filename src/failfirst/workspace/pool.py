"""Hands out workspaces, and reuses the ones that come back.

A workspace is a throwaway copy of the base (the project's code without the patch), in which
sandboxed commands run. Resetting a used one is much quicker than copying the project again.
"""

import contextlib
import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from failfirst.protocols import Sandbox
from failfirst.workspace.base import Base
from failfirst.workspace.environment import Environment
from failfirst.workspace.files import Changes
from failfirst.workspace.workspace import Workspace

_MAX_WORKERS = 4


class WorkspacePool:
    """The workspaces of one base. Threads may share it."""

    def __init__(
        self,
        base: Base,
        sandbox: Sandbox,
        environment: Environment,
        scratch: Path,
        *,
        is_isolated: bool,
    ) -> None:
        """`is_isolated` is False if commands can reach the network or the user's files."""
        self.sandbox = sandbox
        self.is_isolated = is_isolated
        self.base_lock = threading.Lock()
        """Hold this while writing to the base's folder, which new workspaces copy."""
        self._base = base
        self._environment = environment
        self._scratch = scratch
        self._idle: list[Workspace] = []

    @property
    def can_overlap(self) -> bool:
        """Whether commands can run at the same time without sharing a port, file or database."""
        return self.is_isolated and self.sandbox.has_own_ports

    @property
    def workers(self) -> int:
        """How many commands can run at once without getting in each other's way."""
        if not self.can_overlap:
            return 1
        return min(_MAX_WORKERS, os.cpu_count() or 1)

    @contextlib.contextmanager
    def open(self, changes: Changes | None = None) -> Iterator[Workspace]:
        """Give a workspace that holds the base plus `changes`, and nothing from an earlier use."""
        with self.base_lock:
            if self._idle:
                workspace = self._idle.pop()
                workspace.reset()
            else:
                home = Path(tempfile.mkdtemp(dir=self._scratch))
                workspace = Workspace(self._base, self.sandbox, self._environment, home)
        try:
            workspace.apply(changes or {})
            yield workspace
        finally:
            self._idle.append(workspace)

    def discard_idle(self) -> None:
        """Stop reusing the present workspaces. Call this after replacing files of the base."""
        self._idle.clear()
