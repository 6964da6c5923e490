"""Run the challenger on one labelled patch, without the project's suite, and print how it went.

    python benchmarks/challenger.py PATCHES ID CHECKOUT SEALED --model NAME [--base-url URL]

PATCHES is a JSON Lines file, of which only the row ID's `source_patch` is read. CHECKOUT holds the
bug's `repo` and `venv`, and SEALED is the `repro` run whose tests the patch passes.

`failfirst bench patches --challenge` does this for every patch, inside a whole verdict. On a large
project most of that time goes to the suite, which says nothing about the challenger.
"""

import argparse
import json
from pathlib import Path

from failfirst.challenge.challenged_patch import ChallengedPatch
from failfirst.challenge.challenger import MOST_STEPS, challenge
from failfirst.jobs.given_tests import GivenTests
from failfirst.jobs.participants import Participants
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.project import open_project
from failfirst.runs.events import discard
from failfirst.settings import load_settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patches", type=Path)
    parser.add_argument("id")
    parser.add_argument("checkout", type=Path)
    parser.add_argument("sealed")
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    arguments = parser.parse_args()

    rows = map(json.loads, arguments.patches.read_bytes().splitlines())
    patch = next(row["source_patch"] for row in rows if row["id"] == arguments.id)
    given = {
        "python": str(arguments.checkout / "venv/bin/python"),
        "model": arguments.model,
        "base_url": arguments.base_url,
        "max_steps": MOST_STEPS,
    }
    checkout = find_checkout(arguments.checkout / "repo")
    settings, _ = load_settings(checkout.project, given, None)
    participants, tests = Participants(settings, given), GivenTests.read([arguments.sealed])
    with open_project(checkout, settings) as project:
        source = project.base.changes(patch.encode())
        [sealed] = tests.resolve(project, source)
        target = ChallengedPatch(
            source, source, {**source, **sealed.changes}, [sealed], differences=()
        )
        result = challenge(participants.tester(), project, tests.report.text, target, discard)
    print(result.record.model_dump_json())


if __name__ == "__main__":
    main()
