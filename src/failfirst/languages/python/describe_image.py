"""A script that prints facts about a container image's Python as JSON.

The facts are the version, the site folders and the places where a project may be installed.
`image_interpreter.py` runs it inside the image and reads them, so it uses only the standard library
and Python 3.6's syntax.
"""

import os
import sys

START = os.getcwd()
# A module in the image's WORKDIR must not stand in for one of those below.
sys.path = [entry for entry in sys.path if entry]

import json  # noqa: E402
import site  # noqa: E402
from typing import Dict, List  # noqa: E402


def _importable(folder: str) -> Dict[str, str]:
    """Return the modules and packages in a folder, each with its file or folder name."""
    readable = os.path.isdir(folder) and os.access(folder, os.R_OK)
    return {
        entry.partition(".")[0]: entry
        for entry in (os.listdir(folder) if readable else [])
        if entry.endswith(".py") or os.path.isfile(os.path.join(folder, entry, "__init__.py"))
    }


def _mapped() -> List[str]:
    """Return the folders from which setuptools' editable installs import their packages."""
    return [
        os.path.join(path, *[".."] * (name.count(".") + 1))
        for finder, module in list(sys.modules.items())
        if finder.startswith("__editable__")
        for name, path in getattr(module, "MAPPING", {}).items()
    ]


def main() -> None:
    """Print the facts. The script's one argument is a folder that is mounted from the host."""
    user_site = site.USER_SITE if site.USER_SITE in sys.path else None
    sites = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    standard = os.path.dirname(os.__file__)
    added = [path for path in sys.path if path not in sites and not path.startswith(standard)]
    editable = [os.path.normpath(path) for path in added + _mapped()]
    editable = [path for path in editable if os.path.isdir(path)]
    # Docker or Podman may map user ids. The mounted folder belongs to the host's user, so its owner
    # as seen from inside the container gives that user's ids here.
    shared = os.stat(sys.argv[1])
    facts = {
        "executable": sys.executable,
        "version": sys.version_info[:3],
        "prefixes": [sys.prefix, sys.base_prefix],
        "is_conda": os.path.isdir(os.path.join(sys.prefix, "conda-meta")),
        "sites": sites,
        "user_site": user_site,
        "editable": editable,
        "names": {path: _importable(path) for path in [*sites, *editable, "/testbed", START]},
        "owner": [shared.st_uid, shared.st_gid],
    }
    print("\n" + json.dumps(facts))


if __name__ == "__main__":
    main()
