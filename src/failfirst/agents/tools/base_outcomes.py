"""Finding out whether a test that fails with an agent's changes also fails without them.

The agent is a model that is writing a test or a fix, and the base is the project without its
changes. The `run_tests` tool uses this file, so that the agent does not chase failures which it did
not cause.
"""

from weakref import WeakKeyDictionary

from failfirst.judge.outcomes import Outcome, Results, Status, file_of, function_name
from failfirst.languages.project import Project
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes

BaseOutcomes = dict[str, Outcome | None]
"""How each test ends on the base. None is for a test that the base does not have."""

# A cache for each base, so that all the agents and tools on one project share the results.
_KNOWN: WeakKeyDictionary[Base, BaseOutcomes] = WeakKeyDictionary()


def base_outcomes(
    project: Project, changes: Changes, results: Results, seconds_left: float
) -> BaseOutcomes:
    """Return how the tests that failed in `results`, a run with `changes`, end on the base.

    Only old tests are run there, and each only once. A test is left out if no answer was found.
    """
    failed = {test: each for test, each in results.outcomes.items() if each.status is Status.FAILED}
    if not changes:
        return dict(failed)
    new = {test for test in failed if _is_new(project.base, changes, test)}
    known = _KNOWN.setdefault(project.base, {})
    to_run = [test for test in failed if test not in new and test not in known]
    # After a run that was cut short, another would only use up more of the agent's time.
    if to_run and seconds_left > 0 and not results.process.stopped:
        known.update(_run_on_base(project, to_run, seconds_left))
    return {test: known[test] for test in failed if test in known} | dict.fromkeys(new)


def _is_new(base: Base, changes: Changes, test: str) -> bool:
    """Return True if the changes plainly add this test. When unsure, a run on the base tells."""
    changed = changes.get(file_of(test))
    if changed is None:
        return False
    before = base.read(file_of(test))
    definition = f"def {function_name(test)}(".encode()
    return before is None or (definition in changed.data and definition not in before.data)


def _run_on_base(project: Project, tests: list[str], seconds: float) -> BaseOutcomes:
    """Run these tests without the agent's changes. A test is left out if the run did not tell."""
    files = list(dict.fromkeys(map(file_of, tests)))
    with project.workspaces.open() as workspace:
        results = project.runner.run(workspace, files, only=tests, seconds=seconds)
    found: BaseOutcomes = {}
    for test in tests:
        outcome = results.outcomes.get(test)
        if outcome is not None and not (outcome.status is Status.DIED and results.process.stopped):
            found[test] = outcome
        elif results.collection_ended and not results.errors and test not in results.collected:
            found[test] = None
    return found
