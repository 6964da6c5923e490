"""The names of the files that only a repair keeps in its run's folder."""

FROM_PATCH = "from.patch"
BEFORE_UPDATE_PATCH = "before-update.patch"


def round_patch(number: int) -> str:
    """Return the name of the file that holds what a round handed in."""
    return f"round-{number}.patch"
