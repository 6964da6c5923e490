"""The folder in which a benchmark keeps one task's runs and results: `OUT/tasks/INSTANCE_ID`.

Each run of `repro`, `fix` or `check` is a subfolder. It is moved in only once it is complete, so a
resumed benchmark can skip every run that it finds.

A task, or instance, is one bug, and may be tried several times (its repeats).
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from failfirst.bench.messages import Files
from failfirst.bench.submission import Submission
from failfirst.errors import InputError
from failfirst.runs.bench_record import TaskResult
from failfirst.runs.disk import write_whole, writing_to
from failfirst.runs.folder import read_run_as
from failfirst.runs.record import CodeRecord
from failfirst.workspace import files

SHARED_TEST = "test"
"""In `bench fix`, the subfolder of the run that wrote the test which all the repeats use. Each
repeat's own subfolder is named by its number."""
FIRST_REPEAT = "1"
_RESULTS = TypeAdapter(list[TaskResult])


def read_files(run: Path) -> Files:
    """Return the files of a run's folder, by name."""
    return {file.name: file.read_bytes() for file in run.iterdir() if file.is_file()}


class TaskFolder:
    """Reads and writes one task's folder. In its methods, `name` is that of a run's subfolder."""

    def __init__(self, out: Path, instance_id: str) -> None:
        self._id, self._path = instance_id, out / "tasks" / instance_id

    def has(self, name: str) -> bool:
        """Return True if this run is stored."""
        return (self._path / name).is_dir()

    def read(self, name: str) -> Files:
        """Return a stored run's files."""
        return read_files(self._path / name)

    def run(self, name: str) -> CodeRecord:
        """Return a stored run's record."""
        return read_run_as(self._path / name, CodeRecord)

    def keep(self, name: str, run: Files) -> None:
        """Store a run's files, either all of them or none."""
        partial = self._path / ".partial"
        files.remove(partial)
        try:
            with writing_to(self._path):
                partial.mkdir(parents=True)
                for file, data in run.items():
                    files.save(partial, files.checked(file), files.File(data))
                partial.rename(self._path / name)
        finally:
            files.remove(partial)

    def set_aside(self, run: Files) -> None:
        """Keep a run that does not count, under the name `failed-N`, for the sake of its log."""
        names = (f"failed-{number}" for number in itertools.count(1))
        if run:
            self.keep(next(name for name in names if not self.has(name)), run)

    def submission(self, repeat: int) -> Submission | None:
        """Return the patches that one repeat produced. None if it has no run yet."""
        if not self.has(str(repeat)):
            return None
        earlier = [self.run(SHARED_TEST)] if self.has(SHARED_TEST) else []
        return Submission.of(self.run(str(repeat)), *earlier)

    def results(self, repeats: int) -> list[TaskResult]:
        """Return a result for each repeat. One that was not saved yet is "pending"."""
        file = self._path / "results.json"
        try:
            stored = _RESULTS.validate_json(file.read_bytes()) if file.exists() else []
        except ValidationError as error:
            raise InputError(f"{file} is damaged.", "Delete it, and --resume.") from error
        found = {result.repeat: result for result in stored}
        return [
            found.get(repeat) or TaskResult(instance_id=self._id, repeat=repeat, status="pending")
            for repeat in range(1, repeats + 1)
        ]

    def save(self, results: Sequence[TaskResult]) -> None:
        """Replace the task's stored results."""
        self._path.mkdir(parents=True, exist_ok=True)
        write_whole(self._path / "results.json", _RESULTS.dump_json(list(results), indent=2))
