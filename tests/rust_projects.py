"""A tiny Rust crate with one bug, and a way to open it."""

import contextlib

from projects import SANDBOX, as_bytes

from failfirst.languages.opening import find_checkout, open_project
from failfirst.settings import load_settings

MANIFEST = '[package]\nname = "stats"\nversion = "0.1.0"\nedition = "2021"\n'
BUG = "    values[values.len() / 2]\n"
MEND = "    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2\n"
CODE = f"""\
/// Returns the middle of some sorted values.
pub fn median(values: &[i32]) -> i32 {{
{BUG}}}

pub fn total(values: &[i32]) -> i32 {{
    values.iter().sum()
}}
"""
FIXED_CODE = CODE.replace(BUG, MEND)
EVEN = "    #[test]\n    fn even() {\n        assert_eq!(median(&[10, 20]), 15);\n    }\n"


def unit_tests(*more):
    """The crate's test module, with more items at its end."""
    old = """
        #[cfg(test)]
        mod tests {
            use super::*;

            fn check_total(values: &[i32], expected: i32) {
                assert_eq!(total(values), expected);
            }

            #[test]
            fn adds() {
                check_total(&[1, 2], 3);
            }

            #[test]
            fn odd() {
                assert_eq!(median(&[1, 2, 3]), 2);
            }
    """
    return "\n" + as_bytes(old).decode() + "".join(f"\n{item}" for item in more) + "}\n"


def in_median(*lines):
    """The buggy code, with these lines at the top of `median`."""
    return CODE.replace(BUG, "".join(f"    {line}\n" for line in lines) + BUG)


STATS = {
    ".gitignore": "/target\nCargo.lock\n",
    "Cargo.toml": MANIFEST,
    "src/lib.rs": CODE + unit_tests(),
}


@contextlib.contextmanager
def opened(repo, **settings):
    checkout = find_checkout(repo)
    given = {"sandbox": SANDBOX, "strength_time": 0, **settings}
    with open_project(checkout, load_settings(checkout.project, given)[0]) as project:
        yield project
