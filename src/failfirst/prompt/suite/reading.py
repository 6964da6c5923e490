"""Reading a suite's file, and refusing one that could not mean what it says."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.document import Document, Location, load_document
from failfirst.prompt.suite.frame import RULE_KEYS, rules_spec
from failfirst.prompt.suite.model import Suite, Tool
from failfirst.prompt.suite.names import unknown, unknown_in_mocks, unknown_in_test
from failfirst.prompt.suite.schemas import schema_fault
from failfirst.prompt.suite.seal import is_intact

TESTS = "tests.yaml"
_FAULTS_SHOWN = 10


@dataclass(frozen=True)
class SuiteFile:
    path: Path
    text: str
    written: Suite
    """As it is in the file."""
    suite: Suite
    """With what the file leaves to a spec or to a prompt's tools filled in."""

    @property
    def seal(self) -> str | None:
        return self.written.seal if is_intact(self.written) else None


def suite_of_run(prompt: Path | None) -> Path | None:
    """A prompt that is given as a run's folder brings that run's tests."""
    return prompt if prompt and prompt.is_dir() and (prompt / TESTS).exists() else None


def read_suite(path: Path, frame: Suite | None = None) -> SuiteFile:
    """`path` may be a run's folder. `frame` gives what an unsealed file does not declare."""
    path = path / TESTS if path.is_dir() else path
    return suite_file(load_document(path), path, frame)


def suite_file(document: Document, path: Path, frame: Suite | None = None) -> SuiteFile:
    """Check a parsed suite, as `read_suite` does. Raises InputError."""
    if isinstance(document.data, dict) and document.data.keys() & {"decision_tree", "spec_id"}:
        raise InputError(
            f"{path} is a spec, and not a file of tests.",
            "Make its tests with `failfirst prompt tests`, and give those as --tests.",
        )
    written = suite = document.validate(Suite)
    if frame is not None and not written.seal:
        left_out = {"tools", "contract", "defaults", "mocks"} - written.model_fields_set
        suite = suite.model_copy(update={name: getattr(frame, name) for name in left_out})
        if frame.spec:
            suite = _with_rules_of(frame, suite, path)
    if not suite.tools:
        suite = suite.model_copy(update={"tools": _mocked_tools(suite)})
    faults = dict.fromkeys(f"{path}:{document.line(*at)}: {what}" for at, what in _faults(suite))
    if faults:
        advice = "Correct the file. A tool must be declared under `tools`, or else have a mock."
        raise InputError("\n".join(list(faults)[:_FAULTS_SHOWN]), advice)
    return SuiteFile(path, document.text, written, suite)


def _with_rules_of(frame: Suite, suite: Suite, path: Path) -> Suite:
    """Give the suite its spec's rules. One that only the file has is refused, and not dropped."""
    known = {rule.id for rule in frame.rules}
    if own := [rule.id for rule in suite.rules if rule.id not in known]:
        raise InputError(
            f"{path} has rules that the spec lacks: {', '.join(own[:10])}.",
            "Move them into the spec, or leave the spec out.",
        )
    return suite.model_copy(update={key: getattr(frame, key) for key in RULE_KEYS})


def _mocked_tools(suite: Suite) -> list[Tool]:
    names = [*suite.mocks, *(name for test in suite.tests for name in test.mocks)]
    schema = {"type": "object", "properties": {}, "additionalProperties": True}
    return [Tool.model_validate({"name": n, "input_schema": schema}) for n in dict.fromkeys(names)]


def _faults(suite: Suite) -> Iterator[tuple[Location, str]]:
    for index, tool in enumerate(suite.tools):
        if fault := schema_fault(tool.input_schema):
            yield ("tools", index), f"{tool.name}: `input_schema` is not a JSON Schema ({fault})."
    for fault in unknown_in_mocks(suite, suite.mocks):
        yield ("mocks",), fault
    if suite.rules:
        from failfirst.prompt.spec.lint.linter import lint_spec  # loads the CEL library

        for finding in lint_spec(rules_spec(suite)):
            if finding.severity == "error":
                yield finding.location, finding.message
    tools = [tool.name for tool in suite.tools]
    for name in suite.contract.handoffs:
        if name not in tools:
            yield ("contract", "handoffs"), unknown("a tool", name, tools)
    earlier: dict[str, None] = {}
    for index, test in enumerate(suite.tests):
        if test.varies and test.varies not in earlier:
            yield ("tests", index, "varies"), unknown("a test above", test.varies, earlier)
        for fault in unknown_in_test(suite, test):
            yield ("tests", index), f"{test.id}: {fault}"
        earlier[test.id] = None
