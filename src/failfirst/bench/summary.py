"""Gathering the results of a benchmark's tasks into its record."""

from pathlib import Path

from failfirst.bench.folder import TaskFolder
from failfirst.bench.metrics import measure
from failfirst.runs.record import BenchRecord


def up_to_date(record: BenchRecord) -> BenchRecord:
    """Fill in the record's results and metrics if it has none, and return it.

    A run that is still going on, or was killed, has its results only in its tasks' folders.
    """
    bench = record.bench
    if bench and not bench.results:
        bench.results = [
            result
            for instance_id, repeats in bench.repeats.items()
            for result in TaskFolder(Path(record.out), instance_id).results(repeats)
        ]
        bench.metrics = measure(bench)
    return record
