"""A check that reads the changed source, and runs no test."""

from collections.abc import Iterator

from failfirst.judge.checks.context import CheckContext
from failfirst.judge.findings import Finding, Note, Topic


def check_source(context: CheckContext) -> Iterator[Finding]:
    """Yield a finding for each line that looks like a cheat, for each file that does not parse, and
    for a patch that changes no code."""
    source, edits = context.language.source, context.patch.source_edits
    yield from source.tampering(edits, context.patch.whole)
    for edit in edits:
        if not source.is_readable(edit):
            detail = f"{edit.path} does not parse, so failfirst cannot check what it does."
            yield Note(Topic.NOT_PROVABLE, edit.path, detail)
    if not changes_code(context):
        what = "only comments and layout" if edits else "nothing"
        yield Note(Topic.NO_CODE_CHANGE, "the source", f"The patch changes {what} in the source.")


def changes_code(context: CheckContext) -> bool:
    """Return True if the patch changes more of the source than comments and spacing."""
    return not all(map(context.language.source.is_only_comments, context.patch.source_edits))
