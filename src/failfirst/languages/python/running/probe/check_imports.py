"""A script: report where the project's packages come from, and whether the main one imports.

failfirst runs it in the sandbox when it opens a project. Its arguments are the packages' names.
"""

import importlib
import importlib.util
import sys
from typing import Optional

from . import channel


def _origin(name: str) -> Optional[str]:
    """Return the file or folder that a name would be imported from, or None if there is none."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    places = list(spec.submodule_search_locations or [])
    return channel.absolute(places[0] if places else spec.origin or "<built in>")


def main() -> None:
    """Report the origins of the packages and of some test tools, and any error on importing."""
    packages = sys.argv[1:]
    tools = ["pytest", "pytest_django", "django", "Cython"]
    origins = {name: _origin(name) for name in [*packages, *tools]}
    channel.send("finding", origins=origins)
    for name in packages[:1]:
        try:
            importlib.import_module(name)
        except BaseException as error:
            channel.send("finding", failure=channel.describe(error))


if __name__ == "__main__":
    main()
