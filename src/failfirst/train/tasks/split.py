"""Splitting tasks (bugs to practise on) into a training set and a held-out set for scoring.

Similar tasks form a group, such as all the bugs in one function. A group is never divided between
the two sets, so that a model is not scored on a near copy of what it was trained on.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

from failfirst.bench.instances import Instance
from failfirst.bench.task import Task


def group_of(task: Task) -> str:
    """Return the name of a task's group.

    For a bug that `train tasks` planted by mutating code, that is the mutated function. For a
    benchmark's task it is the repository, which an id such as `django__django-123` also gives.
    """
    if task.planted:
        return task.planted.function
    if task.repo:
        return str(task.repo).replace("/", "__").lower()
    return (task.instance_id.rpartition("-")[0] or task.instance_id).lower()


def held_out_groups(groups: Iterable[str], share: float, seed: int) -> set[str]:
    """Given each item's group, choose groups with about `share` of the items, but never all."""
    sizes = Counter(groups)
    order = sorted(sizes, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())
    room, chosen = share * sizes.total(), set[str]()
    for name in order:
        # `room` is how many more items are wanted. Taking a group that overshoots it still brings
        # the total closer to the goal, if the group is less than twice that size.
        if sizes[name] < 2 * room and len(chosen) < len(sizes) - 1:
            chosen.add(name)
            room -= sizes[name]
    if share and not chosen and len(sizes) > 1:
        chosen.add(min(order, key=lambda name: sizes[name]))
    return chosen


def split(rows: Sequence[Instance], share: float, seed: int) -> tuple[list[Instance], ...]:
    """Return the tasks to train on, and those that are held out."""
    chosen = held_out_groups((group_of(each.task) for each in rows), share, seed)
    training = [each for each in rows if group_of(each.task) not in chosen]
    return training, [each for each in rows if group_of(each.task) in chosen]
