"""Running tests with an agent's changes."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Refusal
from failfirst.agents.tools.reading import existing_file, repo_path
from failfirst.judge.outcomes import Frame, Outcome, Status, file_of
from failfirst.languages.python.project import PythonProject
from failfirst.workspace.files import UnsafePath
from failfirst.workspace.workspace import Workspace

_MAX_DETAILED = 5
_MAX_FRAMES = 8
_USUAL = (Status.PASSED, Status.SKIPPED, Status.XFAILED)
Nodes = Annotated[
    list[str],
    Field(
        min_length=1,
        max_length=100,
        description="Each is `path`, `path::name` or `path::Class[::name]`, whatever the runner.",
    ),
]


def node_id(workspace: Workspace, node: str) -> str:
    if "\0" in node or len(node) > 2000:
        raise Refusal(f"{node[:100]!r} is not a test's id.")
    return repo_path(workspace, file_of(node)) + node[len(file_of(node)) :]


class Testing:
    __test__ = False  # pytest would collect it by its name

    def __init__(
        self, project: PythonProject, workspace: Workspace, seconds_left: Callable[[], float]
    ) -> None:
        self._project, self._workspace, self._seconds_left = project, workspace, seconds_left

    def run_tests(self, tests: Nodes) -> str:
        """Run tests with your changes, in a fresh copy, count how they ended, and show failures."""
        nodes = [node_id(self._workspace, node) for node in tests]
        for node in nodes:
            existing_file(self._workspace, file_of(node))
        # In a workspace of its own, so that what a test writes never joins the patch.
        with self._project.workspaces.open(self._workspace.changes()) as fresh:
            results = self._project.runner.run(fresh, nodes, seconds=max(0.1, self._seconds_left()))
        outcomes = list(results.outcomes.values())
        counts = Counter(outcome.status.value for outcome in outcomes)
        lines = [", ".join(f"{n} {status}" for status, n in counts.items()) or "No test ran."]
        usual = _USUAL if len(outcomes) > 10 else (Status.PASSED,)
        notable = [o for o in outcomes if o.status not in usual or o.id in nodes]
        notable.sort(key=lambda outcome: outcome.status is not Status.FAILED)
        places: set[tuple[Frame, ...]] = set()
        for outcome in notable[:30]:
            place = outcome.failure.frames if outcome.failure else ()
            is_new = place not in places and len(places) < _MAX_DETAILED
            lines.append(self._described(outcome, detailed=is_new))
            places.add(place)
        if not outcomes or results.errors or results.process.stopped or counts["died"]:
            lines.append(results.trouble())
        return "\n".join(lines)

    def _described(self, outcome: Outcome, *, detailed: bool) -> str:
        where = f" in {outcome.phase}" if outcome.phase != "call" else ""
        head, failure = f"{outcome.status.upper()}{where}: {outcome.id}", outcome.failure
        if failure is None or outcome.status is not Status.FAILED:
            return head
        if not detailed:
            return f"{head} ({failure.headline})"
        first = next((n for n, f in enumerate(failure.frames) if f.file == file_of(outcome.id)), 0)
        frames = [frame for frame in failure.frames[first:] if frame.in_checkout]
        if failure.type == "Failed":  # the rest is the runner's own checking code
            frames = [frame for frame in frames if not self._project.layout.is_source(frame.file)]
        frames = frames if len(frames) <= _MAX_FRAMES else [*frames[:2], *frames[2 - _MAX_FRAMES :]]
        return "\n".join(
            [head, *map(self._line, frames), f"  {failure.type}: {failure.message[:1500]}"]
        )

    def _line(self, frame: Frame) -> str:
        try:
            file = self._workspace.read(frame.file)
        except UnsafePath:  # code can be compiled under any file name
            file = None
        code = b"".join(file.data.splitlines()[frame.line - 1 : frame.line]) if file else b""
        place = f"{frame.file}:{frame.line} in {frame.function}"
        return f"  {place}: {code.strip()[:200].decode(errors='replace')}"
