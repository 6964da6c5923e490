"""Builds the JSON object that `prompt grade --json` prints.

That command checks recorded conversations of an LLM agent against rules. A conversation's grade
lists the rules that it broke (violations), and those for which the log lacks a fact (undecided).
`not_run` lists the rules that needed a model to judge them when none was named.
"""

import json
import shutil
from dataclasses import asdict
from typing import IO, Any

from failfirst.prompt.grading.totals import Totals
from failfirst.prompt.logs.reading import Unreadable
from failfirst.prompt.rules.checker import RuleChecker
from failfirst.prompt.rules.outcomes import Grade

_STATUS_BY_EXIT_CODE = {0: "passed", 1: "failed", 2: "error"}


class JsonReport:
    """Collects the grades in two temporary files, and writes the whole object at the end.

    So memory use does not grow with the logs, and an error halfway prints no broken JSON.
    """

    def __init__(self, conversations: IO[str], unreadable: IO[str]) -> None:
        self._lists = {"conversations": conversations, "unreadable": unreadable}

    def add_grade(self, conversation_id: str, grade: Grade) -> None:
        """Add an entry to the `conversations` list."""
        entry = {
            "id": conversation_id,
            "passed": grade.passed,
            "status": grade.status,
            "violations": [asdict(violation) for violation in grade.violations],
            "undecided": [asdict(each) for each in grade.undecided],
        }
        self._append("conversations", entry)

    def add_unreadable(self, unreadable: Unreadable) -> None:
        """Add an entry to the `unreadable` list."""
        self._append("unreadable", asdict(unreadable))

    def write(self, out: IO[str], totals: Totals, checker: RuleChecker) -> None:
        """Write the object: the totals first, and then the two lists, copied from their files."""
        exit_code, reason, next_step = totals.answer()
        statuses = {name: totals.statuses[name] for name in ("passed", "failed", "undecided")}
        head = {
            "status": _STATUS_BY_EXIT_CODE[exit_code],
            "exit_code": exit_code,
            "reason": reason,
            "next_step": next_step,
            "counts": {"graded": totals.graded, **statuses, "unreadable": totals.unreadable},
            "rules": [
                {
                    "id": rule.id,
                    "applied": totals.applied[rule.id],
                    "broken": totals.broken[rule.id],
                    "undecided": totals.undecided[rule.id],
                }
                for rule in checker.rules
            ],
            "not_run": checker.not_run,
            "unlisted_tools": totals.unlisted_tools,
        }
        out.write(json.dumps(head).removesuffix("}"))
        for key, file in self._lists.items():
            out.write(f', "{key}": [')
            file.seek(0)
            shutil.copyfileobj(file, out)
            out.write("]")
        out.write("}\n")

    def _append(self, key: str, entry: dict[str, Any]) -> None:
        """Write one more item into the file that holds the list `key`."""
        file = self._lists[key]
        separator = ", " if file.tell() else ""
        file.write(separator + json.dumps(entry))
