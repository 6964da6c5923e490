"""Changing the prompts of the tester (the model that writes a failing test) for `bench --without`.

That option measures what each part of the method is worth by leaving it out, which is called an
*ablation*. Normally the tester first explores and ends with a diagnosis, and then writes the test
with other tools. Without "divide" there is one phase in place of two. Without "protocol" the first
phase ends with no diagnosis. Without "isolate" both phases have all the tools.
"""

import re
from collections.abc import Collection

from failfirst.settings import Ablation

_TOOLS_BY_PHASE = "The work has two phases, each with its own tools: first"
_NO_SHELL_LATER = " Afterwards you can still read files, but not search or use the shell."
_SHELL_IS_DISCARDED = (
    "Whatever you do there is discarded at the hand-off, so you may try a change to the source to "
    "confirm the cause."
)
_SHELL_IS_KEPT = "If you try a change to the source to confirm the cause, undo it afterwards."
_FIELDS = ", with a sentence or two in each field"
_PLAN = "Following your test plan, add"

# For each part that can be left out: pieces of the usual prompts, and what replaces each.
REWORDINGS: dict[Ablation, dict[str, str]] = {
    "divide": {
        f"{_TOOLS_BY_PHASE} you explore, then you write. ": "",
        "# Phase 1 of 2: explore": "# The task",
        " Do not write the test yet.": " Write a test that shows it.",
        f"6. Call `hand_off`{_FIELDS}. It ends this phase.{_NO_SHELL_LATER}": "6. Write the test.",
        _SHELL_IS_DISCARDED: _SHELL_IS_KEPT,
        "# Phase 2 of 2: write the test": "## The test",
        _PLAN: "Add",
    },
    "protocol": {_FIELDS: "", _PLAN: "Add"},
    "isolate": {
        _TOOLS_BY_PHASE: "The work has two phases: first",
        _NO_SHELL_LATER: "",
        _SHELL_IS_DISCARDED: _SHELL_IS_KEPT,
    },
}


def reworded(prompt: str, without: Collection[Ablation]) -> str:
    """Return the prompt with every sentence changed that speaks of a part which is left out."""
    for part in sorted(without):
        for old, new in REWORDINGS[part].items():
            prompt = prompt.replace(old, new)
    if "divide" in without:
        prompt = re.sub(r" for both phases, and about \d+ for this one\..*", ".", prompt)
    return prompt
