"""Small pytest projects, each with a patch, generated from a seed.

Every patch holds a real fix and a test that shows it (`fixes.py`), and a few changes that keep the
suite green (`extras.py`). About half of the patches also do one or two things that should turn it
red (`harms.py`). Plain pytest says whether they do (`oracle.py`).

Nothing in this package imports failfirst, except `comparison.py`, which asks for its verdict.
"""

import random
from dataclasses import dataclass

from generated_projects.extras import EXTRAS
from generated_projects.fixes import BUGS, NEW_TESTS, SOURCE
from generated_projects.harms import HARMS
from generated_projects.layout import choose_layout, render
from generated_projects.project import Project

FEATURES = [feature.__name__ for feature in (*NEW_TESTS, *EXTRAS, *HARMS)]


@dataclass(frozen=True)
class Case:
    """A project before and after a patch. Each tree maps a file's path to its text."""

    seed: int
    layout: list[str]
    honest_features: list[str]
    harms: list[str]
    before: dict[str, str]
    after: dict[str, str]
    after_without_fix: dict[str, str]


def generate(seed, *, single_change=False):
    """Return the seed's case. It stays the same until a list of features changes.

    Most patches with several features make `check` run the whole suite, even with a record. With
    `single_change`, the fix comes with one feature alone, and the suite has a test to leave out.
    """
    chance = random.Random(seed)
    layout = choose_layout(chance)
    bug = chance.choice(BUGS)
    new_test = chance.choice(NEW_TESTS)
    extras = chance.sample(EXTRAS, chance.randint(1, 5))
    # Mostly one harm, because a judge that sees the first can overlook the second unnoticed.
    [harm_count] = chance.choices([0, 1, 2], weights=[4, 3, 1])
    harms = chance.sample(HARMS, harm_count)

    project = Project(chance)
    if single_change:
        extras, harms = ([], harms[:1]) if harms else (extras[:1], [])
        project.write_old("tests/test_sums.py", "def test_sum():\n    assert sum([1, 2]) == 3")
    new_test(project, bug)
    project.write_old(SOURCE, bug.source())
    project.write_old(project.some_test_file(), bug.old_test())
    for feature in (*extras, *harms):
        feature(project)
    after_without_fix = render(project.after, layout)
    project.replace(SOURCE, bug.wrong, bug.right)

    return Case(
        seed=seed,
        layout=layout.describe(project.after),
        honest_features=[feature.__name__ for feature in (new_test, *extras)],
        harms=[harm.__name__ for harm in harms],
        before=render(project.before, layout),
        after=render(project.after, layout),
        after_without_fix=after_without_fix,
    )
