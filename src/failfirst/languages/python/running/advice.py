"""Advice for the user when a project's tests do not run, chosen by the text of the error."""

import re

NO_DJANGO_SETTINGS = (
    "Django has no settings here. Name those of the tests with --env "
    "DJANGO_SETTINGS_MODULE=MODULE, or give the script that runs them as --test-command."
)
_BY_SYMPTOM = {
    r"settings are not configured|Apps aren't loaded": NO_DJANGO_SETTINGS,
    r"unrecognized arguments|Unknown config option|Error importing plugin|Missing required plugins"
    r"|not found in `markers`|async def functions are not natively": (
        "pytest lacks a plugin that the project's tests ask for. Install the project's test "
        "requirements, or give an interpreter that has them as --python, or add --install."
    ),
    r"No module named": (
        "Install the project's test requirements, or give an interpreter that has them as "
        "--python, or add --install to have failfirst install them."
    ),
}


def advice(trouble: str, otherwise: str) -> str:
    """Return the advice for the first known symptom in the text `trouble`, or else `otherwise`."""
    for symptom, text in _BY_SYMPTOM.items():
        if re.search(symptom, trouble):
            return text
    return otherwise
