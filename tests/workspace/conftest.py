import os
import shutil
import tempfile
from pathlib import Path

import pytest
from containers import containers, make_swebench_image, make_swebench_root, private_podman
from docker_desktop import as_on_docker_desktop


@pytest.fixture(scope="session")
def engine_folder():
    # Not under pytest's own folder: podman takes no path of more than 50 characters.
    with tempfile.TemporaryDirectory(dir=_memory()) as folder, private_podman(Path(folder)):
        yield Path(folder)
        assert not containers(), "a test left a container behind"


@pytest.fixture(scope="session")
def image(engine_folder):
    with as_on_docker_desktop():
        yield make_swebench_image(make_swebench_root(engine_folder / "root"))


def _memory():
    """podman waits for the disk at every step. Before Linux 6.6, only root can overlay a tmpfs."""
    folder = "/dev/shm"
    if os.geteuid() != 0 or not os.path.isdir(folder):
        return None
    can_execute = not os.statvfs(folder).f_flag & os.ST_NOEXEC
    return folder if can_execute and shutil.disk_usage(folder).free > 2**31 else None
