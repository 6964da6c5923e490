"""Gathering the results of a benchmark's tasks into its record.

A benchmark runs failfirst on many known bugs. Each bug is a task, and may be tried several times
(its repeats). A task saves its results in a folder of its own as soon as it ends. The record, which
is the benchmark's `run.json`, gets all the results only when the whole benchmark stops.
"""

from pathlib import Path

from failfirst.bench.folder import TaskFolder
from failfirst.bench.metrics import measure
from failfirst.runs.record import BenchRecord


def up_to_date(record: BenchRecord) -> BenchRecord:
    """Fill in `record.bench.results` and `record.bench.metrics` from the tasks' folders.

    The record is changed in place and returned, and nothing is written to disk. A record that
    already has results is left as it is. The benchmark calls this when it stops. `failfirst show`
    calls it too, so that it can show one that is still running or was killed.

    There is one result for each repeat of each task, and a repeat that has not ended is "pending".
    The metrics are figures over all tasks, such as the share of bugs that were fixed.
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
