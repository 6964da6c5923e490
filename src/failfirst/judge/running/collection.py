"""Asking the runner which tests exist, on the base and with the patch.

The base is the code without the patch, and a tree is the base with some files changed. `filler`
makes each run, and keeps its results in `filler.table`.
"""

from collections.abc import Collection
from functools import partial

from failfirst.errors import SetupError
from failfirst.judge.running.table_filler import TableFiller
from failfirst.judge.table.runs import BASE, EVERYTHING, Purpose, Tree
from failfirst.protocols import TestReader


def collect_suites(
    filler: TableFiller, patched: Tree, base_paths: Collection[str], reader: TestReader
) -> None:
    """Collect the suite on both trees. Raises SetupError if the runner starts on neither."""
    trees = list(dict.fromkeys([patched, BASE]))
    filler.in_parallel(partial(filler.collect, tree, Purpose.LIST_SUITE) for tree in trees)
    table = filler.table
    on_both = set(table.load_errors(BASE)).intersection(table.load_errors(patched))
    if EVERYTHING in on_both:
        trouble = table.runs(BASE)[0].results.trouble()
        raise SetupError(
            f"The project's tests do not start, with or without the patch:\n{trouble}",
            reader.set_up_advice(trouble),
        )
    # A file may fail only beside another, as when two have the same name. A project's CI then runs
    # them apart, so they are tried apart here, until no more of them load.
    files = on_both.intersection(base_paths)
    while files:
        filler.in_parallel(partial(filler.collect, t, Purpose.LIST_SUITE, files) for t in trees)
        still_failing = files.intersection(filler.table.load_errors(BASE))
        if still_failing == files:
            return
        files = still_failing
