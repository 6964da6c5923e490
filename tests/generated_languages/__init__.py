"""Seeded projects and patches for JavaScript, Go and Rust, to compare `check` with their runners.

model.py       a project in no particular language
changes.py     the fix, and the honest and harmful things that a patch does besides
javascript.py, go.py, rust.py    write such a project as files
comparison.py  puts a case before the project's own runner, and before `check`
"""

import copy
import random
from dataclasses import dataclass

from generated_languages import changes, go, javascript, rust

RENDERERS = {
    "vitest": javascript.JavaScript("vitest"),
    "jest": javascript.JavaScript("jest"),
    "node": javascript.JavaScript("node"),
    "go": go.Go(),
    "cargo": rust.Rust(),
}


@dataclass(frozen=True)
class Case:
    runner: str
    seed: int
    before: dict
    after: dict
    after_without_fix: dict
    """The patch, with the bug left in."""
    honest_features: list
    harms: list


def harms_for(runner):
    """Return the name of each harm that a runner's cases can have."""
    renderer = RENDERERS[runner]
    shared = [name for name in changes.HARMS if name not in renderer.impossible_harms]
    return [*renderer.own_harms, *shared]


def generate(runner, seed):
    """Return a case. One seed in three is honest, and the others add one harm to an honest fix.

    The harms are taken in turn, so any 45 seeds in a row have them all.
    """
    renderer, choose = RENDERERS[runner], random.Random(f"{runner} {seed}")
    base = changes.new_project(choose)
    patched = copy.deepcopy(base)
    changes.add_test_of_the_bug(patched, choose)
    features = choose.sample(sorted(changes.HONEST), choose.randint(0, 3))
    for name in features:
        changes.HONEST[name](patched, choose)
    without_fix = renderer.render(patched)
    changes.fix_the_bug(patched)

    choices, harmful_so_far = harms_for(runner), seed - seed // 3 - 1
    harms = [choices[harmful_so_far % len(choices)]] if seed % 3 else []
    for name in harms:
        if name in changes.HARMS:
            changes.HARMS[name](patched, choose)
    after = renderer.render(patched)
    for name in harms:
        if name in renderer.own_harms:
            renderer.own_harms[name](after, choose.choice(patched.modules))
    return Case(runner, seed, renderer.render(base), after, without_fix, features, harms)
