"""Paths inside a checkout."""

from pathlib import PurePosixPath

import pytest

from failfirst.workspace.files import folders_above


@pytest.mark.parametrize("path", ["", ".", "a", "a/b/c.py", "./a//b/", "a/./b", "../a", "/a/b/c"])
def test_the_folders_above_a_path_are_those_that_pathlib_gives(path):
    parents = reversed(PurePosixPath(path).parents[:-1])
    assert folders_above(path) == [str(parent) for parent in parents]
