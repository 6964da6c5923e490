"""Change coverage: the share of the real fix's statements that a patch's own tests run.

The patch adds tests for a benchmark's bug, and the real fix is the one that the project's
maintainers made. `reference` holds the project and that fix. `nodes` are test ids.
"""

from collections.abc import Sequence

from failfirst.bench.scoring.reference import Reference
from failfirst.judge.edits import Edit, edits_of
from failfirst.judge.outcomes import file_of, without_case
from failfirst.judge.trace import Trace, lines_run
from failfirst.protocols import Statement
from failfirst.workspace.files import Changes


def change_coverage(
    reference: Reference, before: Changes, after: Changes, tests: Sequence[str]
) -> float | None:
    """Return the share, from 0 to 1, of the real fix's statements that `tests` run.

    Statements that it removes are watched in the files `before` the fix, and those that it adds in
    the files `after`. None if it changes no statement, or if the runner cannot trace.
    """
    changed_statements = reference.project.language.source.changed_statements
    edits = edits_of(reference.project.base, reference.fix)
    added = [each for edit in edits for each in changed_statements(edit)]
    removed = [each for e in edits for each in changed_statements(Edit(e.path, e.new, e.old))]
    nodes = list(dict.fromkeys(map(without_case, tests)))
    removed_run = _count_executed(reference, before, nodes, removed)
    added_run = _count_executed(reference, after, nodes, added)
    if removed_run is None or added_run is None or not (added or removed):
        return None
    return round((removed_run + added_run) / (len(added) + len(removed)), 4)


def _count_executed(
    reference: Reference, changes: Changes, nodes: Sequence[str], statements: Sequence[Statement]
) -> int | None:
    """Return how many of the statements the tests `nodes` run. None if they cannot be traced."""
    # Statements outside functions run on import, so the new tests get no credit for them.
    watched = [each for each in statements if each.is_in_function]
    lines: dict[str, list[int]] = {}
    for each in watched:
        lines.setdefault(each.file, []).extend(each.lines)
    ran: set[tuple[str, int]] = set()
    for file in dict.fromkeys(map(file_of, nodes)) if watched else ():
        with reference.project.workspaces.open(changes) as workspace:
            own = [node for node in nodes if file_of(node) == file]
            seen = lines_run(reference.project.runner.run(workspace, own, trace=Trace(lines, ())))
        if seen is None:
            return None
        ran |= seen
    return sum(any((each.file, line) in ran for line in each.lines) for each in watched)
