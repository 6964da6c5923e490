"""Which statement an expected value or exception is about. In doubt, none."""

import ast
import re
from collections.abc import Mapping, Sequence

from failfirst.languages.python.syntax import called_name
from failfirst.repro.reading.claims import Claim, ExceptionClaim, Reading, ValueClaim
from failfirst.repro.reading.pieces import Statement
from failfirst.repro.reading.stance import Stance
from failfirst.repro.transcribe.crashes import Crashes
from failfirst.repro.transcribe.scopes import bound, needed
from failfirst.repro.transcribe.trial import Observation

_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]+")
_NOT_RESULTS = {"function", "builtin_function_or_method", "method", "type", "module", "property"}


def same_text(one: str, other: str) -> bool:
    """Apart from layout, and from addresses in memory."""
    return _ADDRESS.sub("", one).split() == _ADDRESS.sub("", other).split()


def displays(observation: Observation, text: str) -> list[str]:
    """Which of `str` and `repr` show the observed value as this text, quoted or not."""
    shown = observation.value.shown if observation.value else {}
    exact = [how for how, ours in shown.items() if same_text(ours, text)]
    return exact or [how for how, ours in shown.items() if same_text(ours, unquoted(text))]


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


class Binder:
    def __init__(
        self,
        reading: Reading,
        steps: Sequence[Statement],
        seen: Mapping[Statement, Observation],
        crashes: Crashes,
    ) -> None:
        self._reading, self._seen, self._crashes = reading, seen, crashes
        crashed = {step.block for step in seen if self.crash(step)}
        # A wish may be about any statement that the process did not live to run.
        self._is_cut_short = any(
            step not in seen and not step.inline and step.block not in crashed for step in steps
        )

    def for_value(self, claim: ValueClaim) -> Statement | None:
        about = self._real(claim.about)
        group = [about] if about else self._nearest(claim)
        candidates = [s for s in group if self._has_a_result(s, sole=len(group) == 1)]
        if not about and any(isinstance(s.node, ast.Expr) for s in candidates):
            candidates = [s for s in candidates if isinstance(s.node, ast.Expr) or self.crash(s)]
        if any(self._contradicts_the_report(statement) for statement in candidates):
            return None
        wrong = [s for s in candidates if not displays(self._seen[s], claim.text)]
        vouched = [s for s in wrong if self.crash(s) or self._stated_actual(s)]
        if len(vouched) == 1:
            return vouched[0]
        if wrong and any(self._went_astray(s) for s in group if s.start > wrong[-1].start):
            return None
        if len(wrong) < len(candidates) or self._another_result_is_stated(claim, wrong):
            return None
        if not any(map(self.actual_text, wrong)) and self._needs_the_wrong_result(claim, wrong):
            return None
        return wrong[-1] if len(wrong) == 1 or self._is_about_the_last(claim, wrong) else None

    def _went_astray(self, statement: Statement) -> bool:
        """It failed as the report does not say, and so has no result to show that it is meant."""
        failure = self._seen[statement].failure
        if failure is None or statement.subject is None or self.crash(statement):
            return False
        may_be_output = failure.type == "NameError" and not (
            statement.prompted or statement.printed
        )
        return not may_be_output and not self._crashes.is_wanted(failure, statement)

    def _is_about_the_last(self, claim: ValueClaim, results: Sequence[Statement]) -> bool:
        """Of a session's several results, when the wish comes after them all."""
        if not results or results[-1].shown is None or claim.start < results[-1].end:
            return False
        said = (line for line in self._reading.prose.splitlines() if claim.text in line)
        if any(re.search(r"(?i)\b(first|former) (line|one|call|print|result)", s) for s in said):
            return False
        if len({statement.shown for statement in results}) == 1:
            return True  # several tries at one thing
        try:
            wanted = _sort_of(type(ast.literal_eval(claim.text)).__name__)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return all(map(_only_shows_a_name, results[:-1]))
        sorts = [_sort_of(v.type) if (v := self._seen[s].value) else None for s in results]
        return sorts[-1] == wanted and not {wanted, "NoneType", None} & set(sorts[:-1])

    def for_exception(self, claim: ExceptionClaim) -> Statement | None:
        about = self._real(claim.about)
        group = [about] if about else self._nearest(claim)
        if raising := [s for s in group if self.crash(s)]:
            return raising[0] if len(raising) == 1 else None
        # If the report speaks of a crash that we do not see, this is not its bug.
        told = (c for c in self._reading.exceptions if c.stance in (Stance.ACTUAL, Stance.NONE))
        if any(c.name != claim.name for c in told) or any(self._seen[s].failure for s in group):
            return None
        acts = [statement for statement in group if not _only_shows_a_name(statement)]
        # Which of several calls should refuse is the maintainer's choice.
        if not acts or any(self._seen[s].files and _takes_input(s) for s in acts[:-1]):
            return None
        return None if self._contradicts_the_report(acts[-1]) else acts[-1]

    def crash(self, statement: Statement) -> Claim | None:
        failure = self._seen[statement].failure
        if failure is None or self._crashes.is_wanted(failure, statement):
            return None
        return self._crashes.reported(failure, statement)

    def actual_text(self, statement: Statement) -> str | None:
        """What the report says the statement gives, if that is what it gave here."""
        own = statement.shown if not self._reading.lead(statement).is_wanted else None
        if own is not None and displays(self._seen[statement], own):
            return own
        return self._stated_actual(statement)

    def _stated_actual(self, statement: Statement) -> str | None:
        for claim in self._reading.values:
            is_free = self._real(claim.about) in (None, statement)
            if is_free and claim.stance in (Stance.ACTUAL, Stance.NONE):
                if displays(self._seen[statement], claim.text):
                    return claim.text
        return None

    def _another_result_is_stated(self, claim: ValueClaim, wrong: Sequence[Statement]) -> bool:
        """The report gives the wrong result too, and it is not the one that we see."""
        if any(self.actual_text(statement) for statement in wrong):
            return False
        return any(
            other.stance is Stance.ACTUAL and (other.verbatim or other.start == claim.start)
            for other in self._reading.values
        )

    def _needs_the_wrong_result(self, claim: ValueClaim, wrong: Sequence[Statement]) -> bool:
        """Where a mismatch is likely, only the report's own wrong result rules it out."""
        # A query's result depends on rows that the report may not show.
        queries = any(".objects" in statement.source for statement in self._seen)
        return queries or any(s.inline and s is not claim.about for s in wrong)

    def _contradicts_the_report(self, statement: Statement) -> bool:
        if statement.shown is None or self._reading.lead(statement).is_wanted:
            return False
        return not displays(self._seen[statement], statement.shown)

    def _has_a_result(self, statement: Statement, *, sole: bool) -> bool:
        seen = self._seen[statement]
        if statement.subject is None:
            return seen.prints
        if seen.failure is not None:
            return self.crash(statement) is not None
        if isinstance(statement.node, ast.Assign):
            later = (
                s for s in self._seen if s.block == statement.block and s.start > statement.start
            )
            return sole or not any(later)
        is_none = seen.value is not None and seen.value.type == "NoneType"
        # A call made for its effect gives None too.
        is_said = self._stated_actual(statement) or self._a_check_met_none()
        return not is_none or bool(statement.printed) or bool(is_said)

    def _a_check_met_none(self) -> bool:
        """Return True if the report shows a failure such as `AssertionError: None != 16`, as the
        reports of planted bugs do."""
        checks = (claim for claim in self._reading.exceptions if claim.name == "AssertionError")
        return any(re.match(r"(assert )?None [!=]= ", claim.message or "") for claim in checks)

    def _real(self, about: Statement | None) -> Statement | None:
        """For a mention in prose, the example's own statement; for a bare `f()`, nothing."""
        if about is None or not about.inline:
            return about if about in self._seen else None
        assert about.subject is not None
        twins = [
            statement
            for statement in self._seen
            if not statement.inline and statement.subject is not None
            if ast.dump(statement.subject) == ast.dump(about.subject)
        ]
        if twins:
            return min(twins, key=lambda twin: abs(twin.start - about.start))
        seen = self._seen.get(about)
        if _is_only_a_name(about) and any(not statement.inline for statement in self._seen):
            is_variable = not about.source.endswith("()") and self._is_the_examples(about)
            if not (is_variable and seen and seen.value and seen.value.type not in _NOT_RESULTS):
                return None
        return about if seen else None

    def _is_the_examples(self, mention: Statement) -> bool:
        """Whether it names a variable that the report sets once, so that when does not matter."""
        setters = [s for s in self._seen if not s.inline and bound(s.node) & needed(mention.node)]
        return len(setters) == 1 and isinstance(setters[0].node, ast.Assign)

    def _nearest(self, claim: Claim) -> list[Statement]:
        """The example just before the claim or, when there is none, the first after it."""
        if self._is_cut_short or (claim.about is not None and not _is_only_a_name(claim.about)):
            return []
        neutral = (Stance.NONE, Stance.ACTUAL)
        usable = [s for s in self._seen if not s.inline and self._reading.lead(s) in neutral]
        if not any(not statement.inline for statement in self._seen):
            calls = {s.source: s for s in self._seen if s.subject and not _is_only_a_name(s)}
            usable = list(calls.values())
        shows = [s for s in usable if s.subject or self._seen[s].failure or self._seen[s].prints]
        before = [statement for statement in shows if statement.start < claim.start]
        anchor = max(before, key=lambda s: s.start) if before else next(iter(shows), None)
        pool = [s for s in usable if not before or s.start < claim.start]
        group = [statement for statement in pool if anchor and statement.block == anchor.block]
        if claim.about is None:
            return group
        # "`parse` should return 3" is about a statement whose result comes straight from `parse`.
        name = claim.about.source.removesuffix("()").rpartition(".")[2]
        return [statement for statement in group if _outermost_name(statement) == name]


def _takes_input(statement: Statement) -> bool:
    """`cart = Cart()` has nothing to refuse."""
    calls = [node for node in ast.walk(statement.node) if isinstance(node, ast.Call)]
    return not isinstance(statement.node, ast.Assign) or any(c.args or c.keywords for c in calls)


def _sort_of(type_name: str) -> str:
    return "number" if type_name in ("int", "float") else type_name


def _is_only_a_name(mention: Statement) -> bool:
    return mention.inline and re.fullmatch(r"[\w.]+(\(\))?", mention.source) is not None


def _outermost_name(statement: Statement) -> str:
    node: ast.AST = statement.printed or getattr(statement.node, "value", None) or statement.node
    return called_name(node) or getattr(node, "attr", "") or getattr(node, "id", "")


def _only_shows_a_name(statement: Statement) -> bool:
    return isinstance(statement.node, ast.Expr) and isinstance(statement.subject, ast.Name)
