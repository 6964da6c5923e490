"""Choosing a sandbox. `auto` never falls back to running without a sandbox."""

from pathlib import Path

from failfirst.errors import InputError, SetupError
from failfirst.protocols import Sandbox
from failfirst.settings import Settings
from failfirst.workspace.bubblewrap import Bubblewrap
from failfirst.workspace.container import Container, FindGuest
from failfirst.workspace.landlock.sandbox import Landlock
from failfirst.workspace.unsandboxed import Unsandboxed

# `auto` takes the first that works.
_ON_THIS_MACHINE: tuple[type[Bubblewrap | Landlock], ...] = (Bubblewrap, Landlock)
_OTHER_WAYS = (
    "With podman or Docker, give an image that has the project's dependencies as --image. "
    "To run the project's code with no sandbox at all, pass --sandbox none."
)


def choose_sandbox(settings: Settings, scratch: Path, find_guest: FindGuest) -> Sandbox:
    """Return the sandbox that the settings ask for.

    `scratch` is the run's temporary folder. `find_guest` finds a Python inside a container image,
    and is called only if --image is set.
    """
    if settings.image:
        if settings.sandbox not in ("auto", "container"):
            raise InputError(
                f"--image runs in a container, not under --sandbox {settings.sandbox}.",
                "Leave out one of the two.",
            )
        return Container(settings.image, find_guest, scratch, network=settings.allow_network)
    if settings.sandbox == "container":
        raise InputError(
            "--sandbox container needs an image.",
            "Give one that has Python and the project's dependencies as --image.",
        )
    if settings.sandbox == "none":
        return Unsandboxed(scratch)
    failures = []
    for kind in _ON_THIS_MACHINE:
        if settings.sandbox in ("auto", kind.name):
            try:
                return kind.detect(scratch, network=settings.allow_network)
            except SetupError as failure:
                failures.append(failure)
    raise SetupError(
        " ".join(["No sandbox is available.", *(failure.cause for failure in failures)]),
        " ".join([*(failure.next_step for failure in failures), _OTHER_WAYS]),
    )
