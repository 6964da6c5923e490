"""Running a command with the probe in it, and reading what the probe reports.

The *probe* is failfirst's code inside the project's interpreter, which Python starts through a
`sitecustomize` module. It writes its messages to a file, the *channel*. A *workspace* is the
throwaway copy of the project in which the command runs.
"""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from failfirst.judge.outcomes import Results
from failfirst.languages.python.interpreter import Interpreter
from failfirst.languages.python.running.messages import ProbeMessageReader
from failfirst.protocols import Watcher
from failfirst.workspace.process import StopReason
from failfirst.workspace.workspace import Workspace


def install_probe(folder: Path) -> Path:
    """Copy the probe into `folder`, with the `sitecustomize` that starts it. Returns `folder`."""
    source, skip = Path(__file__).with_name("probe"), shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, folder / "failfirst_probe", ignore=skip)
    (folder / "sitecustomize.py").write_text("from failfirst_probe.startup import start\nstart()\n")
    return folder


class ProbeChannel:
    """Runs commands in the project's interpreter, with the installed probe on the import path."""

    def __init__(self, probe: Path, interpreter: Interpreter) -> None:
        self._probe = probe
        self._interpreter = interpreter

    def run(
        self,
        workspace: Workspace,
        argv: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str],
        import_roots: Sequence[str] = (),
        seconds: float | None = None,
        watch: Watcher | None = None,
    ) -> Results:
        """Run `argv` and return what the probe reported. `watch` sees the results as they come."""
        if argv[0] in ("python", "python3"):
            argv = [str(self._interpreter.executable), *argv[1:]]
        host_path, sandbox_path = workspace.hand_over(".failfirst-channel", b"")
        # Opened first, so that the command cannot put another file in its place.
        with host_path.open("rb") as channel:
            reader = ProbeMessageReader(channel, self.path_shortener(workspace))

            def should_stop() -> StopReason | None:
                assert watch is not None
                return watch(reader.read_so_far())

            process = workspace.run(
                argv,
                cwd=cwd,
                env={**env, "FAILFIRST_CHANNEL": str(sandbox_path)},
                import_path=[self._probe, *(workspace.root / root for root in import_roots)],
                seconds=seconds,
                should_stop=should_stop if watch else None,
            )
            return reader.finish(process)

    def path_shortener(self, workspace: Workspace) -> Callable[[str], str]:
        """Return a function that gives a project file's path from the checkout's root, and leaves
        other paths absolute."""
        root = f"{workspace.root}/"
        installed = tuple(f"{f}/" for f in self._interpreter.folders if f.is_relative_to(root))

        def relative(file: str) -> str:
            if f"{file}/" == root:
                return "."
            return file if file.startswith(installed) else file.removeprefix(root)

        return relative
