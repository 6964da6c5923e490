"""Makes copies of a fix with one hunk undone, in any language.

judge/checks/strength.py runs the tests on each copy (a `Variant`). If they still pass, no test
needs that hunk. An `Edit` is one file before (`old`) and after (`new`) the fix.
"""

from collections.abc import Iterator

from failfirst.judge.edits import Edit, Hunk, is_prose
from failfirst.protocols import Variant
from failfirst.runs.check_record import Change
from failfirst.workspace.files import File

_MAX_SHOWN_LENGTH = 70
_COMMENT_STARTS = ("# ", "//")


def undone_hunks(edit: Edit) -> Iterator[Variant]:
    """Yield the edited file once for each hunk, with that hunk as it was before.

    Documentation and the settings of CI and other tools yield nothing, because no test could be
    expected to need them.
    """
    if is_prose(edit.path) or edit.path.startswith((".", "docs/")):
        return
    if edit.old is None or edit.new is None or b"\0" in edit.new.data or not edit.hunks:
        what = "the deletion" if edit.new is None else "the whole file's change"
        yield Variant(Change(file=edit.path, line=1, text=what), edit.old)
        return
    for hunk in edit.hunks:
        lines = list(edit.new_lines)
        lines[hunk.new.start : hunk.new.stop] = edit.old_lines[hunk.old.start : hunk.old.stop]
        change = Change(file=edit.path, line=hunk.new.start + 1, text=_first_line(edit, hunk))
        yield Variant(change, File(b"".join(lines), edit.new.mode))


def _first_line(edit: Edit, hunk: Hunk) -> str:
    """Return the hunk's first line of code as a diff shows it, or else its first comment."""
    if hunk.new:
        sign, lines = "+", edit.new_lines[hunk.new.start : hunk.new.stop]
    else:
        sign, lines = "-", edit.old_lines[hunk.old.start : hunk.old.stop]
    texts = [line.decode(errors="replace").strip() for line in lines if line.strip()]
    code = [text for text in texts if not text.startswith(_COMMENT_STARTS)]
    return f"{sign} {shortened(next(iter(code or texts), ''))}"


def shortened(code: str) -> str:
    """Return some code on one short line, for showing to a person."""
    code = " ".join(code.split())
    return code if len(code) <= _MAX_SHOWN_LENGTH else f"{code[: _MAX_SHOWN_LENGTH - 3]}..."
