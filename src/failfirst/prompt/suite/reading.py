"""Read a suite (a YAML file of tests) and check that the names in it exist.

A hand-written suite may leave out its tools, response format and default mocks. They are then taken
from `setup`, a suite with no tests that was built from a spec or from a prompt's tools. A sealed
suite, which carries a hash of its contents, takes nothing from `setup`.

A spec is the YAML file that says what an LLM agent must do. A mock is a tool's canned answer. A
run's folder is the output folder of an earlier `failfirst prompt` command.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.document import Document, Location, load_document
from failfirst.prompt.suite.from_spec import RULE_KEYS, rules_spec
from failfirst.prompt.suite.model import Suite, SuiteTool
from failfirst.prompt.suite.names import unknown_in_mocks, unknown_in_test, unknown_name_message
from failfirst.prompt.suite.schemas import schema_error_message
from failfirst.prompt.suite.seal import is_intact

TESTS = "tests.yaml"
"""The name of the suite in a run's output folder."""
_MAX_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class SuiteFile:
    """A suite that was read from a file, both as written and as it will be run."""

    path: Path
    text: str
    written: Suite
    """As it is in the file."""
    suite: Suite
    """With what the file leaves to a spec or to a prompt's tools filled in."""

    @property
    def seal(self) -> str | None:
        """The suite's hash, or None if it has none or was edited after it was sealed."""
        return self.written.seal if is_intact(self.written) else None


def suite_of_run(prompt: Path | None) -> Path | None:
    """Return `prompt` if it is the folder of an earlier run that has a suite, or else None.

    This lets `--prompt RUN_FOLDER` stand for --tests too.
    """
    return prompt if prompt and prompt.is_dir() and (prompt / TESTS).exists() else None


def read_suite(path: Path, setup: Suite | None = None) -> SuiteFile:
    """Read the suite in a file, or in a run's folder. Raises InputError if it is not valid."""
    path = path / TESTS if path.is_dir() else path
    return suite_file(load_document(path), path, setup)


def suite_file(document: Document, path: Path, setup: Suite | None = None) -> SuiteFile:
    """Check a parsed suite, as `read_suite` does. Raises InputError."""
    if isinstance(document.data, dict) and document.data.keys() & {"decision_tree", "spec_id"}:
        raise InputError(
            f"{path} is a spec, and not a file of tests.",
            "Make its tests with `failfirst prompt tests`, and give those as --tests.",
        )
    written = suite = document.validate(Suite)
    if setup is not None and not written.seal:
        left_out = {"tools", "contract", "defaults", "mocks"} - written.model_fields_set
        suite = suite.model_copy(update={name: getattr(setup, name) for name in left_out})
        if setup.spec:
            suite = _with_rules_of(setup, suite, path)
    if not suite.tools:
        suite = suite.model_copy(update={"tools": _mocked_tools(suite)})
    problems = dict.fromkeys(
        f"{path}:{document.line(*at)}: {what}" for at, what in _problems(suite)
    )
    if problems:
        advice = "Correct the file. A tool must be declared under `tools`, or else have a mock."
        raise InputError("\n".join(list(problems)[:_MAX_PROBLEMS_SHOWN]), advice)
    return SuiteFile(path, document.text, written, suite)


def _with_rules_of(setup: Suite, suite: Suite, path: Path) -> Suite:
    """Replace the suite's rules with those of its spec.

    Raises InputError if the file has a rule that the spec lacks, since that rule would be lost.
    """
    known = {rule.id for rule in setup.rules}
    if own := [rule.id for rule in suite.rules if rule.id not in known]:
        raise InputError(
            f"{path} has rules that the spec lacks: {', '.join(own[:10])}.",
            "Move them into the spec, or leave the spec out.",
        )
    return suite.model_copy(update={key: getattr(setup, key) for key in RULE_KEYS})


def _mocked_tools(suite: Suite) -> list[SuiteTool]:
    """Make a tool that accepts any arguments for each name that has a mock."""
    names = [*suite.mocks, *(name for test in suite.tests for name in test.mocks)]
    schema = {"type": "object", "properties": {}, "additionalProperties": True}
    return [
        SuiteTool.model_validate({"name": n, "input_schema": schema}) for n in dict.fromkeys(names)
    ]


def _problems(suite: Suite) -> Iterator[tuple[Location, str]]:
    """Yield the location and message of each invalid schema, invalid rule or unknown name."""
    for index, tool in enumerate(suite.tools):
        if problem := schema_error_message(tool.input_schema):
            yield ("tools", index), f"{tool.name}: `input_schema` is not a JSON Schema ({problem})."
    for problem in unknown_in_mocks(suite, suite.mocks):
        yield ("mocks",), problem
    if suite.rules:
        from failfirst.prompt.spec.lint.linter import lint_spec  # loads the CEL library

        for finding in lint_spec(rules_spec(suite)):
            if finding.severity == "error":
                yield finding.location, finding.message
    tools = [tool.name for tool in suite.tools]
    for name in suite.contract.handoffs:
        if name not in tools:
            yield ("contract", "handoffs"), unknown_name_message("a tool", name, tools)
    earlier: dict[str, None] = {}
    for index, test in enumerate(suite.tests):
        if test.varies and test.varies not in earlier:
            yield (
                ("tests", index, "varies"),
                unknown_name_message("a test above", test.varies, earlier),
            )
        for problem in unknown_in_test(suite, test):
            yield ("tests", index), f"{test.id}: {problem}"
        earlier[test.id] = None
