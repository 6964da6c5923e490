"""A project under construction: its files and pytest settings, before and after the patch.

Features write as if the package were `shop/` and the tests were in `tests/`. `layout.py` moves them
afterwards. Writing to a file appends to it, so several features can share one.
"""

import textwrap
from dataclasses import dataclass, field

CONFTEST = "tests/conftest.py"
HELPERS = "tests/helpers.py"
SHARED_TEST_FILES = ["tests/test_basket.py", "tests/test_core.py", "tests/test_orders.py"]


@dataclass
class Tree:
    """One side of the patch."""

    files: dict[str, str] = field(default_factory=dict)
    settings: dict[str, list[str]] = field(default_factory=dict)
    moves: dict[str, str] = field(default_factory=dict)
    """Old path to new path. Files move last, so a feature can always use the old path."""
    needs_testpaths: bool = False

    def append(self, path, text):
        text = textwrap.dedent(text).strip("\n") + "\n"
        if path in self.files and path.endswith(".py"):
            text = "\n\n" + text
        self.files[path] = self.files.get(path, "") + text

    def add_setting(self, name, *values):
        present = self.settings.setdefault(name, [])
        for value in values:
            if value not in present:
                present.append(value)


class Project:
    """What a feature edits. "Old" things are on both sides, and "new" ones come with the patch."""

    def __init__(self, chance):
        self.chance = chance
        self.before = Tree()
        self.after = Tree()

    def some_test_file(self):
        """Pick a test file that other features may write to as well."""
        return self.chance.choice(SHARED_TEST_FILES)

    def write_old(self, path, text):
        self.before.append(path, text)
        self.after.append(path, text)

    def write_new(self, path, text):
        self.after.append(path, text)

    def write_changed(self, path, before, after):
        self.before.append(path, before)
        self.after.append(path, after)

    def write_removed(self, path, text):
        """Write text that the patch removes. The file goes too, if it holds nothing else."""
        self.before.append(path, text)

    def replace(self, path, old, new):
        """Make the patch replace some text, which must occur once in the file."""
        assert self.after.files[path].count(old) == 1, f"{old!r} is not once in {path}"
        self.after.files[path] = self.after.files[path].replace(old, new)

    def move(self, old_path, new_path):
        self.after.moves[old_path] = new_path

    def set_old(self, name, *values):
        """Add values to a pytest setting on both sides."""
        self.before.add_setting(name, *values)
        self.after.add_setting(name, *values)

    def set_new(self, name, *values):
        """Make the patch add values to a pytest setting."""
        self.after.add_setting(name, *values)

    def require_testpaths(self):
        """Write out `testpaths`, which some layouts would leave to pytest's default."""
        self.before.needs_testpaths = True
        self.after.needs_testpaths = True
