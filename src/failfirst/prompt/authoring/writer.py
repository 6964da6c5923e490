"""Has a model write tests for an LLM agent, for `failfirst prompt tests`.

The model reads the spec, the YAML file that says what the agent must do. It is never shown the
agent's prompt. It submits tests through a tool, and each one is checked and added to the draft,
which holds the suite's tests so far.

There are two phases, each a separate conversation with the model. The first writes visible tests.
The second writes hidden tests, which are later kept from the model that revises the prompt.

A test may name an earlier test under `varies`. It then inherits what it leaves out from that
earlier test, which the code calls its base.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import Field, ValidationError

from failfirst.agents.phase import Phase, Refusal
from failfirst.prompt.authoring.draft import SuiteDraft
from failfirst.prompt.authoring.standards import REWORDINGS, unmet_requirements
from failfirst.prompt.document import DocumentError, format_location, parse_document
from failfirst.prompt.spec_description import describe_spec
from failfirst.prompt.suite.model import HIDDEN_KINDS, Kind, PromptTest, inherit
from failfirst.prompt.suite.writing import as_yaml, short_form, tests_yaml
from failfirst.prompt.templates import render

# The most requests to the model in one phase.
MAX_STEPS = 25
MAX_TESTS = 200
"""The most tests that one phase may add."""
# - mft (minimum functionality test): a plain example of one required behaviour.
# - inv (invariance test): rewords another test, and expects the same outcome.
# - dir (directional test): changes a fact in another test, and expects a different outcome.
_VISIBLE_KINDS: tuple[Kind, ...] = ("mft", "inv", "dir")
# The most characters of existing tests that are quoted in the model's instructions.
_CHARS_SHOWN = 60_000


class SuiteWriter:
    """One phase of writing tests. `on_added` is called after each batch, to save the suite.

    `add_tests` and `finish` are the model's tools, so their docstrings are sent to the model. A
    tool raises Refusal to send the model an error message and let it try again.
    """

    def __init__(self, draft: SuiteDraft, hidden: bool, on_added: Callable[[], None]) -> None:
        self._draft, self._hidden, self._on_added = draft, hidden, on_added
        self._kinds = HIDDEN_KINDS if hidden else _VISIBLE_KINDS
        self._spec = describe_spec(draft.spec)
        self._added = 0
        self._was_reminded = False

    def phase(self) -> Phase[bool]:
        """Return the instructions and the tools for the model's conversation."""
        draft = self._draft
        known = [test for test in draft.tests.values() if self._hidden or not test.hidden]
        text = tests_yaml(known) if known else ""
        is_cut = len(text) > _CHARS_SHOWN
        # Each tool's example result in the spec. It answers a call if a test has no mock for it.
        shared = {name: each.output for name, each in draft.spec.overlay.examples.items()}
        goal = render(
            "write.md",
            hidden=self._hidden,
            spec=self._spec,
            shared=as_yaml(shared) if shared else "",
            tests=text[:_CHARS_SHOWN].rpartition("\n\n")[0] if is_cut else text,
            is_cut=is_cut,
            gaps=self._still_missing(),
        )
        name = f"write {'hidden' if self._hidden else 'visible'} tests"
        return Phase(name, goal, [self.add_tests], [self.finish], MAX_STEPS)

    def add_tests(
        self, tests: Annotated[str, Field(description="A list of tests, in YAML or JSON.")]
    ) -> str:
        """Submit tests. Each is accepted, or rejected with the reason."""
        lines = []
        for data in _parse_tests(tests):
            name = str(data.get("id", "(no id)"))[:200]
            reason = self._add_or_reject(name, data)
            lines.append(f"{name}: rejected. {reason}" if reason else f"{name}: accepted")
        self._on_added()
        return "\n".join(
            [*lines, f"Still missing: {', '.join(self._still_missing()) or 'nothing'}."]
        )

    # Ends the phase. If something still has no test, the first call is refused as a reminder.
    def finish(self) -> bool:
        """End, with the tests that were accepted."""
        if (gaps := self._still_missing()) and not self._was_reminded:
            self._was_reminded = True
            raise Refusal(
                f"Still missing: {', '.join(gaps)}. Add those, or call `finish` again if the spec "
                "gives no way to."
            )
        return True

    def _add_or_reject(self, name: str, data: Mapping[str, Any]) -> str | None:
        """Add one of the model's tests and return None, or return why it is rejected."""
        draft = self._draft
        if self._added == MAX_TESTS:
            return f"There are {MAX_TESTS} already. Call `finish`."
        if (base := data.get("varies")) and str(base) not in draft.tests:
            return draft.reject(
                name, "model", f"It varies `{base}`, which is not an accepted test."
            )
        try:
            test = PromptTest.model_validate(self._with_inherited_fields(data))
        except ValidationError as error:
            faults = (
                f"{format_location(e['loc']) or 'It'}: {e['msg']}." for e in error.errors()[:3]
            )
            return draft.reject(name, "model", " ".join(faults))
        if found := list(
            unmet_requirements(test, self._kinds, draft.tests, draft.frame, self._spec)
        ):
            return draft.reject(name, "model", " ".join(found))
        reason = draft.admit(test, "model")
        if reason is None:
            self._added += 1
        return reason

    def _with_inherited_fields(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """Fill in what a test leaves out from the test that it `varies`, and set `hidden`."""
        base = self._draft.tests.get(str(data.get("varies")))
        fields = inherit(data, short_form(base) if base else {}) | {"hidden": self._hidden}
        if base and str(data.get("kind")).lower() in REWORDINGS:
            # `given` holds the facts of the scenario, such as `days_late: 15`. A test that only
            # rewords its base has the same facts.
            fields.setdefault("given", base.given)
        return fields

    def _still_missing(self) -> list[str]:
        """List up to 60 things that have no test yet: kinds of test and, in the visible phase, the
        spec's policies (requirements in prose) and the branches of its decision tree."""
        present = {test.kind for test in self._draft.tests.values() if test.hidden == self._hidden}
        gaps = [f"a test of the kind {kind}" for kind in self._kinds if kind not in present]
        if not self._hidden:
            coverage = self._draft.coverage()
            gaps += [*coverage.branches.missing, *coverage.policies.missing]
        return gaps[:60]


def _parse_tests(text: str) -> list[Mapping[str, Any]]:
    """Parse the model's YAML or JSON into a list of tests. Raises Refusal if that fails."""
    try:
        data = parse_document(text, "tests").data
    except DocumentError as error:
        raise Refusal(f"Line {error.line}: {error.problem} {error.next_step}") from None
    if isinstance(data, dict):
        data = data.get("tests", [data])
    if not (data and isinstance(data, list) and all(isinstance(item, dict) for item in data)):
        raise Refusal("Give a list of tests, each a mapping with an `id`.")
    return data
