"""Asks a model for one revision of a prompt, and checks the revision before it is tested.

The model sees the spec, the prompt and the visible tests' failures. It never sees a hidden test,
and cannot change any test. The seed is the prompt that the user started from.

A spec is the YAML file that says what an LLM agent must do. A version is a system prompt together
with its tools' descriptions. A phase is one conversation with the revising model (the author). A
sample is one run of a test. A tool raises Refusal to send the model an error and let it try again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Phase, Refusal
from failfirst.prompt.compiling.copying import CopyDetector
from failfirst.prompt.compiling.editable import EditableSentences
from failfirst.prompt.compiling.failure_groups import describe_sample, group_failures
from failfirst.prompt.revision import Descriptions, Edits, NewPrompt, ShortText, apply_edits
from failfirst.prompt.running.samples import SampledTest
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.model import Suite
from failfirst.prompt.suite.names import unknown_name_message
from failfirst.prompt.templates import render
from failfirst.runs.events import Emit

# The most requests to the model for one revision.
MAX_STEPS = 12
_GROUPS_SHOWN = 8
_HISTORY_SHOWN = 12
_SENTENCES_SHOWN = 20


@dataclass(frozen=True)
class Revision:
    """A new version of the prompt, with the model's one-sentence summary of the change."""

    version: PromptVersion
    summary: str


@dataclass(frozen=True)
class ConflictClaim:
    """The model's claim that no prompt can pass all of these tests."""

    tests: list[str]
    reason: str


class Compiler:
    """Builds the conversation in which the model revises the prompt, and counts its rejections.

    A revision is rejected if it drops a sentence that it must keep, copies from a test, or is too
    long. `show_test`, `revise` and `report_conflict` are the model's tools, so their docstrings are
    sent to it.
    """

    def __init__(
        self, spec: str, visible: Suite, seed: PromptVersion, max_size: int, emit: Emit
    ) -> None:
        assert not any(test.hidden for test in visible.tests)
        self.rejected = 0
        self.rejected_for_dropping = 0
        self._spec, self._max_size, self._emit = spec, max_size, emit
        self._copy_detector = CopyDetector(visible, f"{spec}\n{seed.text}")
        self._version = seed
        self._editable: EditableSentences | None = None
        self._latest: Mapping[str, SampledTest] = {}

    def phase(
        self,
        version: PromptVersion,
        latest: Mapping[str, SampledTest],
        history: Sequence[str],
        editable: EditableSentences | None,
    ) -> Phase[Revision | ConflictClaim]:
        """Return the phase in which the author revises `version`.

        `latest` has the last result of every visible test. `editable` says which sentences of the
        seed may be changed. None means that all may.
        """
        self._version, self._latest, self._editable = version, latest, editable
        groups = group_failures(latest.values())
        goal = render(
            "compile.md",
            spec=self._spec,
            version=version,
            changeable=editable.sentences if editable else None,
            max_size=self._max_size,
            clusters=groups[:_GROUPS_SHOWN],
            others=[test for each in groups[_GROUPS_SHOWN:] for test in each.tests],
            passing=[name for name, sampled in latest.items() if sampled.passed],
            history=history[-_HISTORY_SHOWN:],
        )
        return Phase(
            "revise", goal, [self.show_test], [self.revise, self.report_conflict], MAX_STEPS
        )

    def show_test(self, test: str) -> str:
        """A test, and what the agent last did in it."""
        sampled = self._latest_result(test)
        return render(
            "example.md", example=describe_sample(sampled, (sampled.failing or sampled.samples)[0])
        )

    def revise(
        self,
        summary: Annotated[
            ShortText, Field(description="The cause, and the change, in a sentence.")
        ],
        edits: Edits = (),
        prompt: NewPrompt = None,
        tool_descriptions: Descriptions = None,
    ) -> Revision | ConflictClaim:
        """Hand in a revision, which is then tested."""
        version = apply_edits(self._version, prompt, edits, tool_descriptions)
        self._refuse_dropping(version)
        if copied := self._copy_detector.copied_in(version.text):
            raise self._rejection(
                f"The revision copies from tests: {'; '.join(copied[:5])}. State the spec's rule, "
                "which holds for any wording and any value."
            )
        if version.size > self._max_size:
            raise self._rejection(
                f"The revision has {version.size:,} characters, and the most is "
                f"{self._max_size:,}. Merge or shorten rules."
            )
        return Revision(version, summary)

    def report_conflict(
        self,
        tests: Annotated[list[str], Field(min_length=1, description="Their ids.")],
        reason: Annotated[ShortText, Field(description="Which clauses or expectations clash.")],
    ) -> Revision | ConflictClaim:
        """Set tests aside, because no prompt that follows the spec can pass them together."""
        if not [test for test in tests if self._latest_result(test).failed]:
            raise Refusal("Those tests all pass.")
        return ConflictClaim(tests, reason)

    def _refuse_dropping(self, version: PromptVersion) -> None:
        """Raise Refusal if the version has lost a sentence of the seed that it had to keep."""
        lost = self._editable.lost_in(version) if self._editable else []
        if not lost:
            return
        self.rejected_for_dropping += 1
        lines = [f"It loses what {len(lost)} sentence(s) say, and no failing test calls for that."]
        lines += [f"- {sentence}" for sentence in lost[:_SENTENCES_SHOWN]]
        if len(lost) > _SENTENCES_SHOWN:
            lines.append(f"- and {len(lost) - _SENTENCES_SHOWN} more")
        lines.append("Keep them word for word. Send `edits`, and add sentences where you need to.")
        raise self._rejection("\n".join(lines))

    def _latest_result(self, test: str) -> SampledTest:
        """Return a test's latest samples. Raises Refusal for an id that the model may not see."""
        if test not in self._latest:
            raise Refusal(unknown_name_message("a test that you may see", test, self._latest))
        return self._latest[test]

    def _rejection(self, reason: str) -> Refusal:
        """Count and report a rejected revision, and return the Refusal to raise."""
        self.rejected += 1
        self._emit("rejected", code="revision", reason=reason)
        return Refusal(f"Rejected, and nothing was changed. {reason}")
