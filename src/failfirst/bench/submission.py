"""A submission: the test and the fix that one attempt at a benchmark task produced.

A task is one bug. The submission is read from the folder of a `repro` or `fix` run, and is later
scored against the bug's real fix and tests.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from failfirst.judge.sealed import judged_fix, sealed_patch
from failfirst.runs.bench_record import TaskUsage
from failfirst.runs.check_record import Verdict
from failfirst.runs.record import CodeRecord, FixRecord, RunRecord


@dataclass(frozen=True)
class Submission:
    """The patches to score. `round_0` is the first fix, made before any feedback from the test.

    A patch is None if none was asked for, and "" if one was asked for and none was produced.
    """

    test: str | None = None
    round_0: str | None = None
    fix: str | None = None
    verdict: Verdict | None = None
    reason: str | None = None
    usage: TaskUsage | None = None
    failure: str | None = None
    """Set when the infrastructure kept the work from being done."""

    @classmethod
    def of(cls, run: CodeRecord, *earlier: RunRecord) -> "Submission":
        """Read the submission from a `repro` or `fix` run. The cost of the `earlier` runs is
        added."""
        if run.exit_code not in (0, 1):
            return cls(failure=run.reason or f"The run in {run.out} has not ended.")
        test = _text(sealed_patch(run)) if run.test else ""
        submission = cls(test=test, reason=run.reason, usage=usage_of([run, *earlier]))
        if not isinstance(run, FixRecord) or run.repair is None:
            return submission
        fix, rounds = _text(judged_fix(run)), run.repair.rounds
        # Round 0 is the first try at a fix. If the budget ended it, no round is recorded, and its
        # unfinished edits are both the first fix and the last.
        first = _text(Path(run.out, Path(rounds[0].patch).name).read_bytes()) if rounds else fix
        return replace(
            submission, round_0=first, fix=fix, verdict=cast(Verdict | None, run.verdict)
        )


def _text(patch: bytes) -> str:
    return patch.decode(errors="replace")


def usage_of(runs: Sequence[RunRecord]) -> TaskUsage:
    """Return what the runs cost together."""
    costs = [run.spend.cost for run in runs if run.spend.steps]
    return TaskUsage(
        tokens=sum(run.spend.input_tokens + run.spend.output_tokens for run in runs),
        cost=None if None in costs else sum(cost or 0 for cost in costs),
        seconds=sum(run.seconds for run in runs),
    )
