"""What a command may read under Landlock, which can allow a folder but cannot hide part of one."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import platformdirs

from failfirst.workspace.sandbox import Mounts
from failfirst.workspace.system_paths import SYSTEM_FOLDERS, system_settings

# Landlock cannot make these look absent, and programs that see them expect to read them: joblib and
# Go count their processors there. Landlock keeps other processes' memory and variables closed.
_KERNEL_VIEWS = ("/proc", "/sys/fs/cgroup", "/sys/devices/system", "/sys/kernel/mm")
_NAME_LOOKUP = ("/etc/resolv.conf", "/etc/host.conf", "/etc/gai.conf")


def readable_paths(mounts: Mounts) -> list[str]:
    """Return the system's folders and those that `mounts` lists, less what is private in them.

    The user's checkout is private too. If tests could read it, an editable install could give them
    the code without the patch. A folder inside it, such as `.venv`, is readable if it is listed.
    """
    ours = platformdirs.user_data_path("failfirst"), platformdirs.user_cache_path("failfirst")
    private = [path.resolve() for path in (Path.home(), mounts.checkout, *ours)]
    private.append(mounts.tmp.parent)  # it holds the other workspaces
    system = [*SYSTEM_FOLDERS, *system_settings(), *_KERNEL_VIEWS, *_NAME_LOOKUP]
    wanted = [*map(Path, system), *mounts.readable]
    resolved = dict.fromkeys(Path(os.path.realpath(path)) for path in wanted)
    return [str(part) for path in resolved for part in _without(path, private)]


def _without(path: Path, private: Sequence[Path]) -> Iterator[Path]:
    """Yield `path`. If a private folder is below it, yield its other contents instead."""
    if path in private:
        return
    if not any(str(folder).startswith(os.path.join(path, "")) for folder in private):
        yield path
        return
    with contextlib.suppress(OSError):
        for entry in path.iterdir():
            if not entry.is_symlink():  # allowing a link would allow whatever it points to
                yield from _without(entry, private)
