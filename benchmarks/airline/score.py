"""Score a spec on tau-bench's airline conversations: how many it flags, by their reward.

python benchmarks/airline/score.py FOLDER [--spec FILE] [--part development] [--flags]

FOLDER holds transcripts.jsonl and answers.jsonl, directly or under airline/. Rewards are read
only here, after grading.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

from failfirst.prompt.inputs import checked_rules
from failfirst.prompt.logs.reading import Unreadable, read_logs
from failfirst.prompt.rules.checker import RuleChecker

SET_ASIDE_TASKS, SEED = 12, 16


def task_of(conversation_id):
    return conversation_id.partition("-")[0]


def ids_in_part(ids, part):
    """Split by task, so that the trials of one task are never on both sides."""
    if part == "all":
        return set(ids)
    set_aside = random.Random(SEED).sample(sorted(set(map(task_of, ids))), SET_ASIDE_TASKS)
    return {name for name in ids if (task_of(name) in set_aside) == (part == "set-aside")}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--spec", type=Path, default=Path(__file__).with_name("writes.yaml"))
    parser.add_argument("--part", choices=["all", "development", "set-aside"], default="all")
    parser.add_argument("--flags", action="store_true", help="print each violation")
    options = parser.parse_args()
    folder = options.folder / "airline" if (options.folder / "airline").is_dir() else options.folder

    checker = RuleChecker(checked_rules(options.spec).spec)
    grades = {}
    for item in read_logs([folder / "transcripts.jsonl"]):
        if isinstance(item, Unreadable):
            raise SystemExit(f"{item.place}: {item.reason}")
        grades[item.id] = checker.check(item)

    answers = map(json.loads, (folder / "answers.jsonl").read_text().splitlines())
    labels = {row["id"]: "rewarded" if row["reward"] == 1 else "unrewarded" for row in answers}
    total, flagged, undecided = Counter(), Counter(), Counter()
    for name in sorted(ids_in_part(labels, options.part)):
        label, grade = labels[name], grades[name]
        total[label] += 1
        flagged[label] += not grade.passed
        undecided[label] += bool(grade.undecided)
        for violation in grade.violations if options.flags else ():
            print(name, label, f"turn {violation.turn}", violation.rule, violation.values)
    for label in ("unrewarded", "rewarded"):
        print(
            f"{label}: {flagged[label]} of {total[label]} flagged; "
            f"{undecided[label]} have a rule that could not be decided"
        )


if __name__ == "__main__":
    main()
