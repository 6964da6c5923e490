"""The arguments of `prompt run`, and reading the tests and the prompt that they name.

That command runs a suite of tests against an LLM agent. The baseline is an earlier run or prompt to
compare with. The spec is the file that says what the agent must do. If its overlay section explains
the variables of its decision tree, tests can be derived from the spec without a model.
"""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.authoring.sealing import sealed_suite
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.running.versions import PromptVersion, read_version, with_suite_tools
from failfirst.prompt.suite.from_spec import suite_setup, with_schemas
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.names import unknown_name_message
from failfirst.prompt.suite.reading import SuiteFile, read_suite, suite_of_run
from failfirst.runs.folder import read_run
from failfirst.runs.prompt_record import StoredTestResult
from failfirst.runs.record import PromptRunRecord


@dataclass(frozen=True)
class PromptRunRequest:
    """Which tests to run, on which prompt, and against which baseline.

    Most fields are the command's options of the same names. `against_run` is --against.
    """

    tests: Path | None = None
    prompt: Path | None = None
    tools: Path | None = None
    spec: CheckedSpec | None = None
    only: Sequence[str] = ()
    only_failed: Path | None = None
    against_run: Path | None = None
    against_prompt: Path | None = None
    junit: Path | None = None
    overlay: Path | None = None
    """The file that the spec's overlay was read from, if it has its own."""
    against_ref: str | None = None
    allow_old_failures: bool = False


def read_inputs(request: PromptRunRequest) -> tuple[SuiteFile, PromptVersion]:
    """Return the tests, and the prompt with the tools that those tests declare."""
    given = read_version(request.prompt, request.tools)
    file = _suite_file(request, given)
    return file, with_suite_tools(given, file.suite.tools)


def _suite_file(request: PromptRunRequest, given: PromptVersion) -> SuiteFile:
    """Read the tests from --tests or from the prompt's run folder, or derive them from the spec."""
    if path := request.tests or suite_of_run(request.prompt):
        if request.spec is None:
            return read_suite(path, Suite.model_construct(tools=given.tools))
        frame = suite_setup(request.spec.spec)
        tools = with_schemas(frame.tools, given.tools)
        return read_suite(path, frame.model_copy(update={"tools": tools}))
    if request.spec:
        return sealed_suite(request.spec, None)
    raise InputError("There are no tests.", "Give --tests, or a spec that has an overlay.")


def selected_tests(suite: Suite, request: PromptRunRequest) -> list[PromptTest]:
    """Return the tests that --only and --only-failed pick. Raises InputError."""
    tests = suite.tests
    if request.only:
        ids = [test.id for test in tests]
        for pattern in request.only:
            if not fnmatch.filter(ids, pattern):
                raise InputError(
                    unknown_name_message("a test", pattern, ids), "Give --only an id or a glob."
                )
        tests = [t for t in tests if any(fnmatch.fnmatch(t.id, each) for each in request.only)]
    if request.only_failed:
        failed = {r.id for r in stored_results(request.only_failed) if r.status != "passed"}
        tests = [test for test in tests if test.id in failed]
        if not tests:
            raise InputError(
                f"None of these tests failed in {request.only_failed}.",
                "Leave out --only-failed to run them all.",
            )
    return tests


def stored_results(folder: Path) -> list[StoredTestResult]:
    """Return the results of a finished run. Raises InputError if it has none."""
    run = read_run(folder.parent if folder.is_file() else folder)
    record = run.prompt if isinstance(run, PromptRunRecord) else None
    if record is None or not record.results:
        raise InputError(
            f"The run in {folder} ran no tests.", "Give the folder of a finished `prompt run`."
        )
    return record.results
