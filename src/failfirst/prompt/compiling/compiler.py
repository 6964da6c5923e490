"""The compiler's phase: one revision. It is given visible tests only, and cannot change one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Phase, Refusal
from failfirst.prompt.compiling.clusters import cluster, example
from failfirst.prompt.compiling.concerns import Concerns
from failfirst.prompt.compiling.literals import Literals
from failfirst.prompt.revision import Descriptions, Edits, NewPrompt, Said, revised
from failfirst.prompt.running.agent import Version
from failfirst.prompt.running.tally import Tally
from failfirst.prompt.suite.model import Suite
from failfirst.prompt.suite.names import unknown
from failfirst.prompt.templates import render
from failfirst.runs.events import Emit

MAX_STEPS = 12
_CLUSTERS_SHOWN = 8
_HISTORY_SHOWN = 12
_SENTENCES_SHOWN = 20


@dataclass(frozen=True)
class Revision:
    version: Version
    summary: str


@dataclass(frozen=True)
class Claim:
    """That no prompt can pass these tests together."""

    tests: list[str]
    reason: str


class Compiler:
    def __init__(self, spec: str, visible: Suite, seed: Version, max_size: int, emit: Emit) -> None:
        assert not any(test.hidden for test in visible.tests)
        self.rejected = 0
        self.rejected_for_dropping = 0
        self._spec, self._max_size, self._emit = spec, max_size, emit
        self._literals = Literals(visible, f"{spec}\n{seed.text}")
        self._version = seed
        self._concerns: Concerns | None = None
        self._latest: Mapping[str, Tally] = {}

    def phase(
        self,
        version: Version,
        latest: Mapping[str, Tally],
        history: Sequence[str],
        concerns: Concerns | None,
    ) -> Phase[Revision | Claim]:
        """Return the phase in which the author revises `version`.

        `latest` has the last result of every visible test. `concerns` says which sentences of the
        seed may be changed. None means that all may.
        """
        self._version, self._latest, self._concerns = version, latest, concerns
        clusters = cluster(latest.values())
        goal = render(
            "compile.md",
            spec=self._spec,
            version=version,
            changeable=concerns.sentences if concerns else None,
            max_size=self._max_size,
            clusters=clusters[:_CLUSTERS_SHOWN],
            others=[test for each in clusters[_CLUSTERS_SHOWN:] for test in each.tests],
            passing=[name for name, tally in latest.items() if tally.passed],
            history=history[-_HISTORY_SHOWN:],
        )
        return Phase(
            "revise", goal, [self.show_test], [self.revise, self.report_conflict], MAX_STEPS
        )

    def show_test(self, test: str) -> str:
        """A test, and what the agent last did in it."""
        tally = self._tally(test)
        return render("example.md", example=example(tally, (tally.failing or tally.samples)[0]))

    def revise(
        self,
        summary: Annotated[Said, Field(description="The cause, and the change, in a sentence.")],
        edits: Edits = (),
        prompt: NewPrompt = None,
        tool_descriptions: Descriptions = None,
    ) -> Revision | Claim:
        """Hand in a revision, which is then tested."""
        version = revised(self._version, prompt, edits, tool_descriptions)
        self._refuse_dropping(version)
        if copied := self._literals.copied_in(version.text):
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
        reason: Annotated[Said, Field(description="Which clauses or expectations clash.")],
    ) -> Revision | Claim:
        """Set tests aside, because no prompt that follows the spec can pass them together."""
        if not [test for test in tests if self._tally(test).failed]:
            raise Refusal("Those tests all pass.")
        return Claim(tests, reason)

    def _refuse_dropping(self, version: Version) -> None:
        lost = self._concerns.lost_in(version) if self._concerns else []
        if not lost:
            return
        self.rejected_for_dropping += 1
        lines = [f"It loses what {len(lost)} sentence(s) say, and no failing test calls for that."]
        lines += [f"- {sentence}" for sentence in lost[:_SENTENCES_SHOWN]]
        if len(lost) > _SENTENCES_SHOWN:
            lines.append(f"- and {len(lost) - _SENTENCES_SHOWN} more")
        lines.append("Keep them word for word. Send `edits`, and add sentences where you need to.")
        raise self._rejection("\n".join(lines))

    def _tally(self, test: str) -> Tally:
        if test not in self._latest:
            raise Refusal(unknown("a test that you may see", test, self._latest))
        return self._latest[test]

    def _rejection(self, reason: str) -> Refusal:
        self.rejected += 1
        self._emit("rejected", code="revision", reason=reason)
        return Refusal(f"Rejected, and nothing was changed. {reason}")
