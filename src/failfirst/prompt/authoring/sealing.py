"""Loads the sealed suite of tests that a command such as `compile` or `mutate` works with.

A seal is a hash of a suite's contents, stored in its file. If it no longer matches, the tests were
edited after they were checked.

A spec is the YAML file that says what an LLM agent must do. A suite also stores a hash of the spec
that it was made from. If no suite is named, tests are derived from the spec's decision tree,
without a model.
"""

from collections.abc import Sequence
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.authoring.draft import SuiteDraft
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.suite.from_spec import spec_digest, suite_setup
from failfirst.prompt.suite.model import Suite, SuiteTool
from failfirst.prompt.suite.reading import SuiteFile, read_suite
from failfirst.prompt.suite.seal import sealed
from failfirst.prompt.suite.writing import suite_yaml


def sealed_suite(checked: CheckedSpec, path: Path | None, option: str = "--tests") -> SuiteFile:
    """Read the suite at `path` or, if that is None, derive one from the spec.

    Raises InputError unless the seal is intact and was made for this very spec. `option` is the
    flag that an error tells the user to give.
    """
    if path is None:
        return _derived_suite(checked, option)
    file, spec = read_suite(path, suite_setup(checked.spec)), checked.spec
    how_to_seal = f"Check and seal them: failfirst prompt tests {checked.path} --tests {file.path}"
    # `file.written.seal` is the hash as the file has it. `file.seal` is the same hash if it still
    # matches the contents, and otherwise None.
    if not file.written.seal:
        raise InputError(f"The tests in {file.path} are not sealed.", how_to_seal)
    if not file.seal:
        raise InputError(
            f"The tests in {file.path} were changed after they were sealed.", how_to_seal
        )
    if file.suite.spec != spec.spec_id:
        raise InputError(
            f"The tests in {file.path} are for the spec {file.suite.spec}, not {spec.spec_id}.",
            "Give the spec that they were made from, or this spec's tests.",
        )
    if file.suite.spec_digest != spec_digest(spec):
        raise InputError(f"{checked.path} has changed since {file.path} was sealed.", how_to_seal)
    _require_a_visible_test(file)
    return file


def suite_without_spec(path: Path | None, tools: Sequence[SuiteTool]) -> SuiteFile:
    """Read a suite that has no spec, and seal it if it has no seal yet. Raises InputError.

    `tools` are used if the file does not list its own.
    """
    if path is None:
        raise InputError("There are no tests.", "Give --tests, or a spec that has an overlay.")
    file = read_suite(path, Suite.model_construct(tools=list(tools)))
    if file.written.seal and not file.seal:
        raise InputError(
            f"The tests in {file.path} were changed after they were sealed.",
            "Undo the change. If you meant it, delete the line that starts with `seal:`.",
        )
    _require_a_visible_test(file)
    if file.seal:
        return file
    suite = sealed(file.suite)
    return SuiteFile(file.path, suite_yaml(suite), suite, suite)


def _require_a_visible_test(file: SuiteFile) -> None:
    """Raise InputError if every test is hidden from the model that revises the prompt."""
    if all(test.hidden for test in file.suite.tests):
        raise InputError(
            f"Every test in {file.path} is hidden.", "Set `hidden: false` on some of them."
        )


def _derived_suite(checked: CheckedSpec, option: str) -> SuiteFile:
    """Derive and seal tests from the spec's decision tree. Raises InputError if there are none."""
    draft = SuiteDraft(checked.spec)
    draft.derive()
    if not draft.tests:
        raise InputError(
            f"There are no tests, and none can be derived from {checked.path} without a model.",
            f"Make them with `failfirst prompt tests` or `pin`, and give its folder as {option}.",
        )
    suite = draft.sealed()
    return SuiteFile(checked.path, suite_yaml(suite), suite, suite)
