"""Reading what a test runner's set-up leaves behind, such as the database that Django fills.

If that is the same with a patch as without it, the patch cannot affect a test through the set-up,
so failfirst need not run every test. Only SQLite databases can be read. If the set-up writes a
file, starts a process or opens a socket, the result is unknown.
"""

import gc
import os
import re
import stat
import sys
from typing import Any, List, Optional, Tuple

_STARTS_A_PROCESS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"}
# Django stores when it applied each migration.
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}")


class SetUpWatch:
    """Watches the set-up between `start` and `stop`."""

    def __init__(self) -> None:
        self._is_watching = False
        self._has_other_effects = False

    def start(self) -> None:
        """Begin to watch. This does nothing before Python 3.8, which has no audit hooks."""
        if hasattr(sys, "addaudithook"):
            self._is_watching = True
            sys.addaudithook(self._on_audit)

    def stop(self) -> Optional[List[str]]:
        """Return the contents of each open database, or None if more may have been left."""
        was_watching, self._is_watching = self._is_watching, False
        if not was_watching or self._has_other_effects or "sqlite3" not in sys.modules:
            return None
        try:
            return None if _has_open_socket() else _databases() or None
        except Exception:
            return None

    def _on_audit(self, event: str, arguments: Tuple[Any, ...]) -> None:
        """Note if the set-up writes a file, starts a process or makes a connection."""
        if not self._is_watching:
            return
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            is_harmless = ".pyc" in str(arguments[0]) or isinstance(arguments[0], int)
            self._has_other_effects |= not is_harmless
        elif event in _STARTS_A_PROCESS or event == "socket.connect":
            self._has_other_effects = True


def _has_open_socket() -> bool:
    """Return True if a socket is open. A database driver in C opens one with no audit event."""
    paths = [f"/dev/fd/{name}" for name in os.listdir("/dev/fd")]
    return any(os.path.exists(path) and stat.S_ISSOCK(os.stat(path).st_mode) for path in paths)


def _databases() -> List[str]:
    """Return an SQL dump of each open SQLite database that is not empty, without timestamps."""
    sqlite3 = sys.modules["sqlite3"]
    # Before Python 3.10, the garbage collector does not list connections, only what holds them.
    objects = gc.get_objects()
    held = gc.get_referents(*(each for each in objects if type(each) is dict))
    found = {id(each): each for each in (*objects, *held) if type(each) is sqlite3.Connection}
    dumps = []
    for connection in found.values():
        try:
            connection.total_changes  # noqa: B018
        except sqlite3.ProgrammingError:
            continue  # it is closed
        statements = list(connection.iterdump())
        if len(statements) > 2:  # more than BEGIN and COMMIT
            dumps.append(_TIMESTAMP.sub("", "\n".join(statements)))
    return sorted(dumps)
