"""What a patch changes in a project's public API, found without running any of its code.

Whatever cannot be known from the source counts as unchanged, because a false alarm costs more than
a miss. That includes a file whose syntax is newer than failfirst's own Python.
"""

from failfirst.languages.python.files import PythonFiles
from failfirst.runs.review_record import Difference
from failfirst.workspace.files import Changes

REMOVED = "removed"
"""The value of `Difference.after` for a public name that the patch removes."""


def api_differences(files: PythonFiles, source: Changes) -> list[Difference]:
    """Return one difference for each changed definition, with removed names first.

    `files.base` is the project without the patch, and `source` holds the source files that the
    patch changes. A difference's `line` is 0 if the patch deletes its file.
    """
    edited = [path for path in source if path in files.base.paths and files.packages.module(path)]
    if not edited:
        return []
    # Importing griffe takes a tenth of a second or more, which most commands can do without.
    from failfirst.languages.python.api.search import find_differences

    return find_differences(files, source, edited)
