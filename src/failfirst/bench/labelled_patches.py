"""Reading a file of patches that are known to be right or wrong.

`bench patches` uses them to measure how often failfirst's verdict is correct. Each row has a patch
for one instance (one bug of the benchmark), and its label: `right` or `wrong`.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BaseModel, Field

from failfirst.bench.rows import read_rows, validated
from failfirst.bench.task import Text
from failfirst.errors import InputError
from failfirst.runs.bench_record import Label, PatchLabel


class _Row(BaseModel, coerce_numbers_to_str=True):
    """One row of the file. `patch` is as it was submitted, and `source_patch` is without its
    tests."""

    id: Annotated[Text, Field(min_length=1, max_length=200)]
    instance_id: str
    label: Label
    patch: Text | None = None
    source_patch: Text | None = None
    kind: Text | None = None


@dataclass(frozen=True)
class LabelledPatches:
    """The patches and their labels, apart, so that code which runs a patch needs no label."""

    texts: dict[str, dict[str, str]] = field(default_factory=dict)
    """By instance id, and then by patch id."""
    labels: list[PatchLabel] = field(default_factory=list)
    left_out: int = 0
    """How many rows are for instances that were not asked for."""


def read_labelled_patches(
    source: str, instance_ids: Collection[str], *, as_submitted: bool
) -> LabelledPatches:
    """Read the file `source`, and return its patches for these instances. Each row's `patch` is
    used if `as_submitted` is set, and otherwise its `source_patch`. Raises InputError."""
    texts: dict[str, dict[str, str]] = {}
    labels = []
    rows = read_rows(source)
    for where, value in rows:
        row = validated(_Row, (where, value))
        if row.instance_id not in instance_ids:
            continue
        text = row.patch if as_submitted else row.source_patch
        if text is None and as_submitted:
            raise InputError(f"{where}: `patch` is missing.", "Leave out --as-submitted.")
        if text is None:
            raise InputError(
                f"{where}: `source_patch` is missing.", "Add --as-submitted to use `patch`."
            )
        if row.id in texts.setdefault(row.instance_id, {}):
            raise InputError(f"{where}: the id {row.id} is there twice.", "Give each its own.")
        texts[row.instance_id][row.id] = text
        labels.append(
            PatchLabel(id=row.id, instance_id=row.instance_id, label=row.label, kind=row.kind)
        )
    if not labels:
        raise InputError(
            f"{source} has no patch for any of these instances.",
            "Check its `instance_id` fields, and --instance.",
        )
    return LabelledPatches(texts, labels, len(rows) - len(labels))
