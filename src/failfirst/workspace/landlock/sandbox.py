"""The Landlock sandbox as the rest of failfirst sees it. `__init__.py` says how it works.

Landlock is a Linux feature with which a process gives up access to files. Each command runs in a
throwaway copy of the project (the view), under a helper process (the launcher) that restricts it.
The ABI is the kernel's version of Landlock.
"""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from failfirst.errors import SetupError
from failfirst.workspace import files
from failfirst.workspace.landlock import ruleset, syscalls
from failfirst.workspace.landlock.readable import readable_paths
from failfirst.workspace.landlock.refusals import explain_failure
from failfirst.workspace.process import Finished, ProcessLimits, collect, start_helper, with_limits
from failfirst.workspace.sandbox import Command, Mounts
from failfirst.workspace.scratch import short_folder
from failfirst.workspace.views import CopyView, View

_FOLDER_OF_THE_PACKAGE = str(Path(__file__).parents[3])
_LAUNCH = (
    "import sys; sys.path.append(sys.argv[2]); "
    "from failfirst.workspace.landlock.launcher import main; main()"
)
# git stops if its system-wide files exist and cannot be read.
_VARIABLES = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
# The first part needs the launcher's answers. The rest must fail.
_TRIAL = ': > "$1/inside" && chmod 600 "$1/inside" && ! (: > "$2/outside") && ! chmod 700 "$2"'


class Landlock:
    """Implements `protocols.Sandbox`. The view is a copy, at a path of its own."""

    name = "landlock"
    confines = True
    has_own_ports = False

    def __init__(self, scratch: Path, abi: int, *, network: bool) -> None:
        self._scratch, self._abi, self._network = scratch, abi, network
        reach = "network allowed" if network else "no network"
        signals = ", signals checked by failfirst" if abi < ruleset.SIGNALS_ABI else ""
        self.description = f"landlock (ABI {abi}, copy, {reach}{signals})"
        self.limitations = _limitations(abi, network=network)

    @classmethod
    def detect(cls, scratch: Path, *, network: bool) -> "Landlock":
        """Return the sandbox once a trial command has shown that it works, or raise SetupError."""
        sandbox = cls(scratch, _usable_abi(), network=network)
        try:
            trial = sandbox._run_trial()
        except SetupError as error:
            raise _unavailable(error.cause) from error
        if trial.exit_code:
            raise _unavailable(f"a trial command went wrong. {trial.output.strip()[-300:]}")
        return sandbox

    def view(self, base: Path, home: Path) -> View:
        # Not in `home`, which is below the user's. cargo and pytest look for settings in every
        # folder above a project, and stop at a file that they can see but not read.
        return CopyView(base, short_folder(self._scratch))

    def host_tmp(self, home: Path) -> Path:
        return short_folder(self._scratch)

    def root(self, mounts: Mounts) -> Path:
        return mounts.view.folder

    def tmp(self, mounts: Mounts) -> Path:
        return mounts.tmp

    def run(self, mounts: Mounts, command: Command) -> Finished:
        shared_memory = Path(tempfile.mkdtemp(dir=self._scratch)).resolve()
        order = {  # a `launcher.Order`. That module can be imported only on Linux.
            "argv": with_limits(command.argv, command.cwd, command.limits),
            "env": {**_VARIABLES, **command.env},
            "abi": self._abi,
            "network": self._network,
            "readable": readable_paths(mounts),
            "workspace": [str(mounts.view.folder), str(mounts.tmp)],
            "shared_memory": str(shared_memory),
        }
        try:
            finished, taken_ports = _launch(json.dumps(order), command.limits)
        finally:
            files.remove(shared_memory)
        if finished.exit_code == 0:
            return finished
        return replace(finished, refusal=explain_failure(finished.output, taken_ports, mounts))

    def remove(self, mounts: Mounts, paths: Sequence[Path]) -> None:
        files.remove_all(paths)

    def close(self) -> None:
        pass

    def _run_trial(self) -> Finished:
        empty = Path(tempfile.mkdtemp(dir=self._scratch))
        mounts = Mounts(self.view(empty, empty), empty, self.host_tmp(empty), ())
        argv = ["/bin/sh", "-c", _TRIAL, "sh", str(mounts.tmp), str(empty)]
        env = {"PATH": f"/usr/bin:/bin:{os.environ.get('PATH', '')}"}
        return self.run(mounts, Command(argv, mounts.tmp, env, ProcessLimits(60, 1024)))


def _launch(order: str, limits: ProcessLimits) -> tuple[Finished, list[int]]:
    """Run the launcher. Returns how the command ended, and the ports that it found taken."""
    with tempfile.TemporaryFile() as report_file:
        descriptor = report_file.fileno()
        arguments = ["-c", _LAUNCH, str(descriptor), _FOLDER_OF_THE_PACKAGE]
        launcher = start_helper(arguments, pass_fds=[descriptor])
        assert launcher.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # the launcher's output will say why
            launcher.stdin.write(order.encode() + b"\n")
            launcher.stdin.flush()
        finished = collect(launcher, limits.seconds, launcher.stdin.close, limits.should_stop)
        report_file.seek(0)
        written = report_file.read()
    if not written:
        last_line = finished.output.strip().rpartition("\n")[2]
        raise SetupError(
            f"The sandbox's launcher failed: {last_line[-300:]}",
            "Run `failfirst doctor` to check the set-up.",
        )
    report = json.loads(written)
    if "errno" in report:
        raise syscalls.error(report["errno"])
    return finished, report["taken_ports"]


def _usable_abi() -> int:
    """Return the kernel's Landlock ABI, or raise SetupError if it cannot make a sandbox."""
    if sys.platform != "linux":
        raise _unavailable("this is not Linux.")
    if syscalls.MACHINE not in syscalls.AUDIT_ARCHITECTURES or sys.maxsize < 2**32:
        raise _unavailable(
            "failfirst supports it only on x86_64 and aarch64, with a 64-bit Python."
        )
    try:
        abi = ruleset.kernel_abi()
    except OSError as error:
        raise _unavailable(f"the kernel does not offer it ({error.strerror}).") from error
    if abi < ruleset.OLDEST_ABI:
        raise _unavailable(
            f"the kernel has ABI {abi}, which forbids moving a file between folders."
        )
    return abi


def _unavailable(reason: str) -> SetupError:
    return SetupError(
        f"Landlock cannot be used: {reason}",
        "Landlock needs Linux 5.19 or later, with `landlock` listed in /sys/kernel/security/lsm.",
    )


def _limitations(abi: int, *, network: bool) -> tuple[str, ...]:
    limitations = [
        "Tests cannot open your files, but can see that they exist, and which processes run.",
        "Tests share this machine's ports, so runs take turns.",
        "A test cannot write to /tmp itself, only to $TMPDIR.",
    ]
    if not network:
        limitations.append("A test can connect to its own TCP servers, but cannot use UDP.")
    if abi < ruleset.SIGNALS_ABI:
        limitations.append(
            "Before Linux 6.12, Landlock cannot limit signals, so failfirst checks each one. A new "
            "process that takes over an ended one's id at that moment could still be signalled."
        )
    return tuple(limitations)
