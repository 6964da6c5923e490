"""Deciding which statement of a bug report an expected value or exception is about.

A report may show five calls and then say "expected 3". The statements have already been run, so
their real results help to tell which one is meant. A wrong match would make a wrong test, so when
in doubt the answer is None.

A *claim* is a passage of the report that gives a value or names an exception. Its *stance* is
EXPECTED if the reporter wants that result, ACTUAL if they saw it, FINE if they call it correct, and
otherwise NONE. A statement is *inline* if it stands inside a sentence, and not in an example. The
statements of one example share a `block` number, and a statement's `subject` is the expression that
gives its result. Its `shown` is the output that the report prints below it.
"""

import ast
import re
from collections.abc import Mapping, Sequence

from failfirst.languages.python.syntax import called_name
from failfirst.repro.reading.claims import Claim, ExceptionClaim, Reading, ValueClaim
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.reading.stance import Stance
from failfirst.repro.transcribe.crashes import Crashes
from failfirst.repro.transcribe.scopes import names_defined, names_read
from failfirst.repro.transcribe.trial import StatementResult

_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]+")
_NOT_RESULTS = {"function", "builtin_function_or_method", "method", "type", "module", "property"}


def same_text(one: str, other: str) -> bool:
    """Return True if two texts are equal apart from whitespace and memory addresses."""
    return _ADDRESS.sub("", one).split() == _ADDRESS.sub("", other).split()


def displays(observation: StatementResult, text: str) -> list[str]:
    """Return which of "str" and "repr" turn the observed value into this text, quoted or not."""
    shown = observation.value.shown if observation.value else {}
    exact = [how for how, rendered in shown.items() if same_text(rendered, text)]
    return exact or [how for how, rendered in shown.items() if same_text(rendered, unquoted(text))]


def unquoted(text: str) -> str:
    """Return the text without the quotation marks around it, if it has any."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


class ClaimMatcher:
    """Matches claims to statements. `steps` are all the statements that were to be run, and
    `observed` has the result of each that did run."""

    def __init__(
        self,
        reading: Reading,
        steps: Sequence[ReportStatement],
        observed: Mapping[ReportStatement, StatementResult],
        crashes: Crashes,
    ) -> None:
        self._reading, self._observed, self._crashes = reading, observed, crashes
        crashed = {step.block for step in observed if self.crash(step)}
        # If the process ended early, a claim may be about a statement that never ran.
        self._is_cut_short = any(
            step not in observed and not step.inline and step.block not in crashed for step in steps
        )

    def for_value(self, claim: ValueClaim) -> ReportStatement | None:
        """Return the statement that should give the claimed value and does not. None if unsure.

        The candidates are the statement that the claim names, or else those of the nearest example.
        One that the report itself shows going wrong is chosen. Failing that, every candidate must
        give a wrong value, and the claim must clearly be about the last.
        """
        about = self._resolve_mention(claim.about)
        group = [about] if about else self._nearest_example(claim)
        candidates = [s for s in group if self._has_a_result(s, is_only_statement=len(group) == 1)]
        if not about and any(isinstance(s.node, ast.Expr) for s in candidates):
            candidates = [s for s in candidates if isinstance(s.node, ast.Expr) or self.crash(s)]
        if any(self._contradicts_the_report(statement) for statement in candidates):
            return None
        wrong = [s for s in candidates if not displays(self._observed[s], claim.text)]
        confirmed = [s for s in wrong if self.crash(s) or self._stated_actual(s)]
        # The clearest case: the report itself shows this one statement going wrong.
        if len(confirmed) == 1:
            return confirmed[0]
        # A later statement that failed here may be the one that is meant.
        if wrong and any(self._failed_unreported(s) for s in group if s.start > wrong[-1].start):
            return None
        # Some statement already gives the claimed value, or the reporter saw another bug.
        if len(wrong) < len(candidates) or self._another_result_is_stated(claim, wrong):
            return None
        if not any(map(self.actual_text, wrong)) and self._needs_the_wrong_result(claim, wrong):
            return None
        return wrong[-1] if len(wrong) == 1 or self._is_about_the_last(claim, wrong) else None

    def _failed_unreported(self, statement: ReportStatement) -> bool:
        """Return True if the statement raised an error that the report does not mention. It then
        has no result to compare, and may still be the one that a claim means."""
        failure = self._observed[statement].failure
        if failure is None or statement.subject is None or self.crash(statement):
            return False
        # A line with no `>>>` that raises NameError is often pasted output, and not code.
        may_be_output = failure.type == "NameError" and not (
            statement.prompted or statement.printed
        )
        return not may_be_output and not self._crashes.is_wanted(failure, statement)

    def _is_about_the_last(self, claim: ValueClaim, results: Sequence[ReportStatement]) -> bool:
        """Return True if a claim that follows several results clearly means the last of them."""
        if not results or results[-1].shown is None or claim.start < results[-1].end:
            return False
        said = (line for line in self._reading.prose.splitlines() if claim.text in line)
        if any(re.search(r"(?i)\b(first|former) (line|one|call|print|result)", s) for s in said):
            return False
        if len({statement.shown for statement in results}) == 1:
            return True  # several tries at one thing
        try:
            wanted = _kind_of_type(type(ast.literal_eval(claim.text)).__name__)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return all(map(_only_shows_a_name, results[:-1]))
        kinds = [_kind_of_type(v.type) if (v := self._observed[s].value) else None for s in results]
        return kinds[-1] == wanted and not {wanted, "NoneType", None} & set(kinds[:-1])

    def for_exception(self, claim: ExceptionClaim) -> ReportStatement | None:
        """Return the statement that should raise the claimed exception. None if unsure."""
        about = self._resolve_mention(claim.about)
        group = [about] if about else self._nearest_example(claim)
        if raising := [s for s in group if self.crash(s)]:
            return raising[0] if len(raising) == 1 else None
        # If the report speaks of a crash that we do not see, this is not its bug.
        reported = (c for c in self._reading.exceptions if c.stance in (Stance.ACTUAL, Stance.NONE))
        if any(other.name != claim.name for other in reported):
            return None
        if any(self._observed[statement].failure for statement in group):
            return None
        actions = [statement for statement in group if not _only_shows_a_name(statement)]
        # If an earlier call also ran project code on the reporter's input, a fix could raise the
        # exception there just as well, and a test must not insist on the last call.
        if not actions or any(self._observed[s].files and _takes_input(s) for s in actions[:-1]):
            return None
        return None if self._contradicts_the_report(actions[-1]) else actions[-1]

    def crash(self, statement: ReportStatement) -> Claim | None:
        """Return the passage that complains of the exception that this statement raised, if any."""
        failure = self._observed[statement].failure
        if failure is None or self._crashes.is_wanted(failure, statement):
            return None
        return self._crashes.reported(failure, statement)

    def actual_text(self, statement: ReportStatement) -> str | None:
        """Return the report's text for the statement's wrong result, if the run here gave the
        same."""
        shown_in_report = (
            statement.shown if not self._reading.stance_toward(statement).is_wanted else None
        )
        if shown_in_report is not None and displays(self._observed[statement], shown_in_report):
            return shown_in_report
        return self._stated_actual(statement)

    def _stated_actual(self, statement: ReportStatement) -> str | None:
        """Like `actual_text`, but from the report's claims and not from output below a prompt."""
        for claim in self._reading.values:
            may_be_about_it = self._resolve_mention(claim.about) in (None, statement)
            if may_be_about_it and claim.stance in (Stance.ACTUAL, Stance.NONE):
                if displays(self._observed[statement], claim.text):
                    return claim.text
        return None

    def _another_result_is_stated(
        self, claim: ValueClaim, wrong: Sequence[ReportStatement]
    ) -> bool:
        """Return True if the report gives the wrong result too, and no statement gave that here."""
        if any(self.actual_text(statement) for statement in wrong):
            return False
        return any(
            other.stance is Stance.ACTUAL and (other.verbatim or other.start == claim.start)
            for other in self._reading.values
        )

    def _needs_the_wrong_result(self, claim: ValueClaim, wrong: Sequence[ReportStatement]) -> bool:
        """Return True if a match may be trusted only when the report also gives the wrong result,
        so that the run here can be compared with the reporter's."""
        # `.objects` is a Django query, whose result depends on rows that the report may not show.
        queries = any(".objects" in statement.source for statement in self._observed)
        return queries or any(s.inline and s is not claim.about for s in wrong)

    def _contradicts_the_report(self, statement: ReportStatement) -> bool:
        """Return True if the statement gave something else here than the report shows below it."""
        if statement.shown is None or self._reading.stance_toward(statement).is_wanted:
            return False
        return not displays(self._observed[statement], statement.shown)

    def _has_a_result(self, statement: ReportStatement, *, is_only_statement: bool) -> bool:
        """Return True if a claimed value could be about this statement: it gives or prints
        something, or crashes as reported."""
        observed = self._observed[statement]
        if statement.subject is None:
            return observed.prints
        if observed.failure is not None:
            return self.crash(statement) is not None
        if isinstance(statement.node, ast.Assign):
            later = (
                s
                for s in self._observed
                if s.block == statement.block and s.start > statement.start
            )
            return is_only_statement or not any(later)
        is_none = observed.value is not None and observed.value.type == "NoneType"
        # A call made for its effect gives None too.
        none_is_reported = self._stated_actual(statement) or self._reported_assertion_got_none()
        return not is_none or bool(statement.printed) or bool(none_is_reported)

    def _reported_assertion_got_none(self) -> bool:
        """Return True if the report shows a failure such as `AssertionError: None != 16`, as the
        reports of planted bugs do."""
        checks = (claim for claim in self._reading.exceptions if claim.name == "AssertionError")
        return any(re.match(r"(assert )?None [!=]= ", claim.message or "") for claim in checks)

    def _resolve_mention(self, about: ReportStatement | None) -> ReportStatement | None:
        """Return the executed statement that a claim's `about` stands for, or None.

        Code mentioned in a sentence stands for the same code in an example, if there is one. Beside
        an example, a bare `f()` only names a function, and stands for nothing.
        """
        if about is None or not about.inline:
            return about if about in self._observed else None
        assert about.subject is not None
        same_code = [
            statement
            for statement in self._observed
            if not statement.inline and statement.subject is not None
            if ast.dump(statement.subject) == ast.dump(about.subject)
        ]
        if same_code:
            return min(same_code, key=lambda statement: abs(statement.start - about.start))
        observed = self._observed.get(about)
        if _is_only_a_name(about) and any(not statement.inline for statement in self._observed):
            is_variable = not about.source.endswith("()") and self._is_assigned_once(about)
            if not (
                is_variable
                and observed
                and observed.value
                and observed.value.type not in _NOT_RESULTS
            ):
                return None
        return about if observed else None

    def _is_assigned_once(self, mention: ReportStatement) -> bool:
        """Return True if the mention is of a variable that the examples assign exactly once."""
        setters = [
            s
            for s in self._observed
            if not s.inline and names_defined(s.node) & names_read(mention.node)
        ]
        return len(setters) == 1 and isinstance(setters[0].node, ast.Assign)

    def _nearest_example(self, claim: Claim) -> list[ReportStatement]:
        """Return the statements of the example just before the claim, or else the first after
        it."""
        if self._is_cut_short or (claim.about is not None and not _is_only_a_name(claim.about)):
            return []
        neutral = (Stance.NONE, Stance.ACTUAL)
        usable = [
            s for s in self._observed if not s.inline and self._reading.stance_toward(s) in neutral
        ]
        if not any(not statement.inline for statement in self._observed):
            calls = {s.source: s for s in self._observed if s.subject and not _is_only_a_name(s)}
            usable = list(calls.values())
        with_results = [
            s for s in usable if s.subject or self._observed[s].failure or self._observed[s].prints
        ]
        before = [statement for statement in with_results if statement.start < claim.start]
        closest = max(before, key=lambda s: s.start) if before else next(iter(with_results), None)
        pool = [s for s in usable if not before or s.start < claim.start]
        group = [statement for statement in pool if closest and statement.block == closest.block]
        if claim.about is None:
            return group
        # "`parse` should return 3" is about a statement whose result comes straight from `parse`.
        name = claim.about.source.removesuffix("()").rpartition(".")[2]
        return [statement for statement in group if _outermost_name(statement) == name]


def _takes_input(statement: ReportStatement) -> bool:
    """Return False for a statement like `cart = Cart()`, which has no input to reject."""
    calls = [node for node in ast.walk(statement.node) if isinstance(node, ast.Call)]
    return not isinstance(statement.node, ast.Assign) or any(c.args or c.keywords for c in calls)


def _kind_of_type(type_name: str) -> str:
    """Return the type's name, with int and float counted as one kind."""
    return "number" if type_name in ("int", "float") else type_name


def _is_only_a_name(mention: ReportStatement) -> bool:
    """Return True for inline code like `parse` or `parse()`."""
    return mention.inline and re.fullmatch(r"[\w.]+(\(\))?", mention.source) is not None


def _outermost_name(statement: ReportStatement) -> str:
    """Return the function, attribute or variable that a statement's result comes from."""
    node: ast.AST = statement.printed or getattr(statement.node, "value", None) or statement.node
    return called_name(node) or getattr(node, "attr", "") or getattr(node, "id", "")


def _only_shows_a_name(statement: ReportStatement) -> bool:
    """Return True for a statement like `x` or `print(x)`."""
    return isinstance(statement.node, ast.Expr) and isinstance(statement.subject, ast.Name)
