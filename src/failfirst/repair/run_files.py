"""The names of the files that only a repair keeps in its run's folder."""

# A copy of the patch that the user gave as `fix --from`.
FROM_PATCH = "from.patch"
# `test.patch` as it was before edits to the project's old tests were added to it.
BEFORE_UPDATE_PATCH = "before-update.patch"


def round_patch(number: int) -> str:
    """Return the name of the file that holds one attempt at the fix. The first is round 0."""
    return f"round-{number}.patch"
