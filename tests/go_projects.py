"""A tiny Go project with one bug, and the parts from which tests make patches to it."""

import contextlib
import textwrap

from projects import SANDBOX

from failfirst.languages.opening import find_checkout, open_project
from failfirst.settings import load_settings

GO_MOD = "module example.test/stats\n\ngo 1.21\n"
BUGGY = """\
package stats

// Median takes sorted values.
func Median(values []int) int {
	middle := len(values) / 2
	return values[middle]
}

func Double(n int) int { return 2 * n }
"""
BUG = "\treturn values[middle]\n"
MEND = "\tif len(values)%2 == 0 {\n\t\treturn (values[middle-1] + values[middle]) / 2\n\t}\n"
FIXED = BUGGY.replace(BUG, MEND + BUG)

ODD = """
func TestOdd(t *testing.T) {
	if got := Median([]int{1, 2, 3}); got != 2 {
		t.Errorf("got %d", got)
	}
}
"""
EVEN = """
func TestEven(t *testing.T) {
	if got := Median([]int{10, 20}); got != 15 {
		t.Errorf("got %d, want 15", got)
	}
}
"""


def go_file(*declarations, imports=("testing",), package="stats"):
    lines = [f"package {package}\n", *(f'import "{path}"\n' for path in imports)]
    return "".join([*lines, *map(textwrap.dedent, declarations)])


def stats(*tests, **options):
    """The buggy project, with these declarations in its test file."""
    return {"go.mod": GO_MOD, "stats.go": BUGGY, "stats_test.go": go_file(*tests, **options)}


def importing(source, *paths):
    """The source of package `stats`, with these imports."""
    return source.replace("package stats\n", go_file(imports=paths), 1)


@contextlib.contextmanager
def opened(repo, **settings):
    checkout = find_checkout(repo)
    given = {"sandbox": SANDBOX, **settings}
    with open_project(checkout, load_settings(checkout.project, given)[0]) as project:
        yield project
