"""`make bench`: failfirst's own overhead, each figure beside a peer's from the same run.

    python benchmarks/speed [--work DIR] [harness] [runs] [growth] [verdicts]

The first run fetches mini-swe-agent, Django, sympy and more-itertools from PyPI into the work
folder. Run it on an idle machine.

`verdicts` judges real fixes, which it has to be given. --history is a list of commits, and --clones
a folder with a clone of each of their projects. --bugs holds instances.jsonl and checkout.py.
"""

import argparse
import compileall
import os
from pathlib import Path

import growth
import harness
import running
import verdicts
from workshop import Workshop

PARTS = {
    "harness": harness.pairs,
    "runs": running.pairs,
    "growth": growth.pairs,
    "verdicts": verdicts.pairs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    parser.add_argument("--work", type=Path, default=Path(".bench"))
    parser.add_argument("--history", type=Path, metavar="FILE")
    parser.add_argument("--clones", type=Path, metavar="DIR")
    parser.add_argument("--bugs", type=Path, metavar="DIR")
    parser.add_argument("--release", action="append", help="only this release of Django")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part {unknown.pop()}")
    if bool(arguments.history) != bool(arguments.clones):
        parser.error("--history and --clones go together")
    shop = Workshop(arguments)
    os.environ["XDG_DATA_HOME"] = str(shop.folder / "data")
    # As pip does for the peer, and does not for an editable install.
    compileall.compile_dir(Path(__file__).parents[2] / "src", quiet=1)
    print("| Work | failfirst | Beside | Ratio | Goal |\n|---|---|---|---|---|")
    for part in arguments.parts or PARTS:
        for pair in PARTS[part](shop):
            print(pair.row(), flush=True)
    print(f"\nfailfirst's own process peaked at {shop.peak_mb:.0f} MB.")


main()
