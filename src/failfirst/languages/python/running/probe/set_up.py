"""What a runner's set-up leaves outside Python's modules, such as the database that Django fills.

If that is the same with a patch as without it, the set-up passes nothing of the patch on to tests.
Only SQLite databases can be read. Anything else makes the result unknown.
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
    def __init__(self) -> None:
        self._is_watching = False
        self._has_other_effects = False

    def start(self) -> None:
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
        if not self._is_watching:
            return
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            is_harmless = ".pyc" in str(arguments[0]) or isinstance(arguments[0], int)
            self._has_other_effects |= not is_harmless
        elif event in _STARTS_A_PROCESS or event == "socket.connect":
            self._has_other_effects = True


def _has_open_socket() -> bool:
    """A database driver that is written in C connects without an audit event."""
    paths = [f"/dev/fd/{name}" for name in os.listdir("/dev/fd")]
    return any(os.path.exists(path) and stat.S_ISSOCK(os.stat(path).st_mode) for path in paths)


def _databases() -> List[str]:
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
