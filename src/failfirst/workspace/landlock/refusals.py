"""Explaining a command that failed because Landlock cannot give it what bubblewrap would.

Such a failure says nothing about the code under test. Most causes are recognised by the system's
error message in the command's output. A command can print that on purpose, but it gains nothing:
it then gets no verdict.
"""

import re
from collections.abc import Sequence

from failfirst.workspace.sandbox import Mounts

_DENIED = re.compile(r"permission denied|EACCES", re.IGNORECASE)
_NO_DATAGRAMS = re.compile(r"socket type not supported|ESOCKTNOSUPPORT", re.IGNORECASE)
_TEMPORARY_PATH = re.compile(r"(?<![\w./-])/(?:tmp|dev/shm)(?![\w.-])[\w./-]*", re.ASCII)


def explain_failure(output: str, taken_ports: Sequence[int], mounts: Mounts) -> str | None:
    """Return a sentence on what the sandbox withheld from a failed command, if it did."""
    if taken_ports:
        return (
            f"Another program is listening on port {taken_ports[0]}, and Landlock cannot give the "
            "tests ports of their own."
        )
    if _NO_DATAGRAMS.search(output):
        return "The tests use UDP or another datagram socket, which the Landlock sandbox refuses."
    own_folders = (str(mounts.tmp), str(mounts.view.folder))
    for line in filter(_DENIED.search, output.splitlines()):
        if re.search(rf"{re.escape(str(mounts.checkout))}(?![\w.-])", line):
            return (
                f"The tests use the checkout's own path, {mounts.checkout}. Under Landlock they "
                "run in a copy, and cannot open the original."
            )
        for path in _TEMPORARY_PATH.findall(line):
            if not path.startswith(own_folders):
                return f"The tests use {path}. Under Landlock, they can write only to $TMPDIR."
    return None
