"""Which of several projects the user's --test-command and --build are meant for.

They are for the project at the top of the user's folder. Where projects share that folder, the
command itself decides. Python takes whatever no other language recognises, such as `make test`.
"""

import re
from collections.abc import Sequence

from failfirst.errors import InputError
from failfirst.languages.detection import DetectedProject
from failfirst.languages.toolchain import Preparation

# Go and Rust take no --build, so `cargo build` can only be for a Python extension.
_JAVASCRIPT_BUILD = re.compile(r"(^|[\s/])(npm|npx|pnpm|yarn|node|tsc|vite|turbo)(\s|$)")


def projects_for_commands(
    included: Sequence[DetectedProject], preparation: Preparation
) -> dict[str, list[DetectedProject]]:
    """Return the projects that take `test_command` and `build`, for each of those that is set.

    Raises InputError if a command would go to none.
    """
    test_command, build = preparation.settings.test_command, preparation.settings.build
    at_top = [each for each in included if each.holds(preparation.folder) or len(included) == 1]
    in_python = [each for each in at_top if each.support is None]
    chosen = at_top if len(at_top) == 1 else in_python
    takers = {}
    if test_command:
        if len(included) > 1:
            started = [p for p in included if p.is_tested_by(test_command, preparation.base)]
            chosen = [each for each in at_top if each in started] if started else chosen
        takers["test_command"] = chosen
    if build:
        in_javascript = [each for each in at_top if each.language_name == "JavaScript"]
        named = in_javascript if _JAVASCRIPT_BUILD.search(build) else []
        takers["build"] = list(dict.fromkeys([*chosen, *named]))
    for key, projects in takers.items():
        if not projects:
            names = ", ".join(each.label for each in included)
            raise InputError(
                f"{flag_of(key)} could be meant for any of: {names}.",
                "Give one of them as --repo or --runner, or put the setting in its own "
                "pyproject.toml.",
            )
    return takers


def flag_of(setting: str) -> str:
    """Return "--test-command" for "test_command"."""
    return f"--{setting.replace('_', '-')}"
