"""Reading a benchmark's instances, and selecting among them. An instance is one bug."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from failfirst.bench.rows import read_rows, validated
from failfirst.bench.task import Answer, Task
from failfirst.errors import InputError


@dataclass(frozen=True)
class Instance:
    """One bug: the task that the agents get, and the answer (the real fix) that scores them."""

    task: Task
    answer: Answer

    @property
    def id(self) -> str:
        return self.task.instance_id


def read_instances(source: str, split: str = "test") -> list[Instance]:
    """Read the instances in a file, or in one split of a Hugging Face dataset. Raises
    InputError."""
    found: dict[str, Instance] = {}
    for row in read_rows(source, split):
        instance = Instance(validated(Task, row), validated(Answer, row))
        if instance.answer.patch.startswith("<patch>"):
            # Some of these swap the fix and its tests, and nothing in a row says so.
            raise InputError(
                f"{row[0]} is from a dataset of prompts: its `patch` is wrapped in <patch>.",
                "Give SWE-bench's own rows. docs/bench.md shows how to pick SWT-Bench's from them.",
            )
        # Each gets a folder, and some file systems ignore case.
        if found.setdefault(instance.id.lower(), instance) is not instance:
            raise InputError(f"{row[0]}: {instance.id} is there twice.", "Remove one of them.")
    if not found:
        raise InputError(f"{source} has no instances.", "Give a file with at least one row.")
    return list(found.values())


def chosen(instances: Sequence[Instance], patterns: Sequence[str]) -> list[Instance]:
    """Return the instances whose id matches a glob pattern, or all if there is no pattern. Raises
    InputError if a pattern matches none."""
    for pattern in patterns:
        if not any(fnmatchcase(instance.id, pattern) for instance in instances):
            raise InputError(
                f"No instance matches --instance {pattern}.",
                f"Give an id such as {instances[0].id}, or a pattern with *.",
            )
    return [i for i in instances if any(fnmatchcase(i.id, p) for p in patterns or ["*"])]
