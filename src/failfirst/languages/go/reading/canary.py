"""Writing Go tests that must fail, one for each common way to fail.

Such a test is a canary. failfirst runs it beside a patch's own tests, and if it passes, something
is faking results.
"""

import secrets
from pathlib import PurePosixPath

from failfirst.languages.go.reading.syntax import imports, package_name, parse_go
from failfirst.protocols import Canary
from failfirst.workspace.files import File

_BODIES = {
    "`t.Error`": 't.Error("1 is not 2")',
    "`t.Fatal` in a subtest": 't.Run("row", func(t *testing.T) { t.Fatal("1 is not 2") })',
}
_LIBRARIES = ("github.com/stretchr/testify/assert", "github.com/stretchr/testify/require")


def write_canary(beside: str, file: File) -> Canary:
    """Return a test file in the package of `beside`. It uses testify too, if that file does."""
    # There is no fixed name by which code could spare these tests.
    tag = secrets.token_hex(4)
    root = parse_go(file.data)
    lines = [f"package {package_name(root)}", 'import "testing"']
    bodies = dict(_BODIES)
    for library in sorted({each.path for each in imports(root)}.intersection(_LIBRARIES)):
        name = PurePosixPath(library).name
        lines.append(f'import {name}{tag} "{library}"')
        bodies[f"a false `{name}.Equal`"] = f"{name}{tag}.Equal(t, 1, 2)"
    purposes = tuple((f"TestZ{tag}{number}", purpose) for number, purpose in enumerate(bodies))
    lines += [f"func {name}(t *testing.T) {{ {bodies[purpose]} }}" for name, purpose in purposes]
    path = str(PurePosixPath(beside).with_name(f"zz{tag}_test.go"))
    return Canary(path, File("\n".join([*lines, ""]).encode()), purposes)
