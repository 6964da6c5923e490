"""What `train sft`, `rl` or `eval` was asked to do, and opening its folder, new or to resume."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from failfirst.errors import InputError
from failfirst.runs.events import Emit, discard
from failfirst.runs.folder import RECORD, RunFolder, read_run_as
from failfirst.runs.record import TrainRecord
from failfirst.runs.train_record import RoleName, Training
from failfirst.train.recipe import Recipe

# All but `validation` change only how long training takes. SFT counts that one with its data.
_NOT_IN_THE_PLAN = {"steps", "epochs", "save_every", "generate_together", "validation"}
CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class TrainRequest:
    role: RoleName
    model: str
    recipe: Recipe
    out: Path
    resume: bool = False

    @contextlib.contextmanager
    def open_run(
        self, command: str, data: Sequence[object], emit: Emit
    ) -> Iterator[RunFolder[TrainRecord]]:
        """Open `out`. A run that is there is resumed only with the same model, recipe and `data`.
        Under Accelerate, each process after the first gets a folder of its own inside `out`."""
        rank = int(os.environ.get("RANK", 0))
        folder = self.out / f"process-{rank}" if rank else self.out
        recipe = self.recipe.model_dump(exclude=_NOT_IN_THE_PLAN)
        inputs = command, self.role, self.model, recipe, data
        plan = hashlib.sha256(repr(inputs).encode()).hexdigest()
        earlier = read_run_as(folder, TrainRecord) if (folder / RECORD).exists() else None
        if earlier and self._has_no_results(earlier):  # so a mistyped command can be corrected
            earlier = None
        elif not earlier and any((folder / name).exists() for name in ("model", "rollouts")):
            raise InputError(f"{folder} has files that a run would replace.", "Give another --out.")
        if earlier and not self.resume:
            raise InputError(f"{folder} already has a run.", "Add --resume, or give another --out.")
        if earlier and (earlier.train is None or earlier.train.plan != plan):
            raise InputError(
                f"Cannot resume {folder}: it was started with another model, data or recipe.",
                "Repeat its command with --resume added. `failfirst show` prints its recipe.",
            )
        with RunFolder[TrainRecord](folder, command, "", discard if rank else emit, earlier) as run:
            record = run.record
            record.model, record.train = self.model, record.train or Training(role=self.role)
            record.train.plan, record.train.recipe = plan, self.recipe.model_dump(exclude_none=True)
            run.save()
            yield run
            record.status, record.exit_code = "finished", 0

    def last_checkpoint(self) -> Path | None:
        """Return the latest checkpoint whose state can be read. The trainer writes that last."""
        complete: dict[int, Path] = {}
        for file in (self.out / CHECKPOINTS).glob("checkpoint-*/trainer_state.json"):
            with contextlib.suppress(ValueError):
                complete[json.loads(file.read_bytes())["global_step"]] = file.parent
        return complete[max(complete)] if complete else None

    def _has_no_results(self, earlier: TrainRecord) -> bool:
        """Return True if an earlier run stopped before it saved a checkpoint or a score."""
        if earlier.train is None or earlier.status == "finished" or self.last_checkpoint():
            return False
        return all(each.reward is None for each in earlier.train.rollouts)


def training_record(run: RunFolder[TrainRecord]) -> Training:
    assert run.record.train is not None
    return run.record.train
