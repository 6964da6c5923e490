"""Saying that behaviour was not compared, in the languages where failfirst cannot do that.

For Python, `failfirst review` makes the same calls without and with a patch, and gives the verdict
`preserved` if no result differs. Other languages get this stand-in, which reports no answer unless
the patch changes only comments or documentation.
"""

from dataclasses import dataclass

from failfirst.judge.behaviour import Compared, CompareRequest
from failfirst.judge.edits import is_prose
from failfirst.protocols import SourceReader
from failfirst.runs.review_record import Behaviour


@dataclass(frozen=True)
class NoComparison:
    """Implements `protocols.Comparer`. Its answer can never lead to the verdict `preserved`."""

    language_name: str
    source: SourceReader

    def compare(self, request: CompareRequest) -> Compared:
        edits = (edit for edit in request.edits if not is_prose(edit.path))
        if all(map(self.source.is_only_comments, edits)):
            return Compared(changes_source=False, differences=[], behaviour=Behaviour())
        limit = (
            f"failfirst compares behaviour only in Python, so this {self.language_name} change may "
            "do something that no test notices."
        )
        behaviour = Behaviour(has_answer=False, limits=[limit])
        return Compared(changes_source=True, differences=[], behaviour=behaviour)
