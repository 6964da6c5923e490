"""Writing tests that must fail, one for each way to assert.

Such a test is a canary. failfirst runs it beside a patch's own tests, and if it passes, something
is faking results.
"""

import secrets

from failfirst.languages.rust.manifests import joined
from failfirst.protocols import Canary
from failfirst.workspace.files import File

_FIRST_LINE = "// failfirst compiles this file into the same crate as "
_CHECKS = {
    "a false `assert!`": 'assert!("a".is_empty());',
    "a false `assert_eq!`": 'assert_eq!("a".len(), 2);',
    "a false `assert_ne!`": 'assert_ne!("a".len(), 1);',
    "a `panic!`": 'panic!("no");',
}


def write_canary(beside: str) -> Canary:
    """Return a file of tests that the runner adds to the crate which the file `beside` is in."""
    # There is no fixed name by which code could spare these tests, and "zz" makes them run last.
    module = f"zz{secrets.token_hex(4)}"
    names = {purpose: f"{module}_{number}" for number, purpose in enumerate(_CHECKS)}
    tests = [f"#[test]\nfn {names[purpose]}() {{ {code} }}\n" for purpose, code in _CHECKS.items()]
    text = "".join([f"{_FIRST_LINE}{beside}\n", *tests])
    # In a folder of its own, cargo does not take the file for one more test program.
    path = joined(beside, "..", module, f"{module}.rs")
    return Canary(path, File(text.encode()), tuple((name, why) for why, name in names.items()))


def neighbour_of(file: File | None) -> str | None:
    """Return the file that a canary was written to run with. None if `file` is no canary."""
    if file is None or not file.data.startswith(_FIRST_LINE.encode()):
        return None
    return file.data.partition(b"\n")[0].decode(errors="replace").removeprefix(_FIRST_LINE)
