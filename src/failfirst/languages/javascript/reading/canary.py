"""Writing tests that must fail, one for each common way to assert.

Such a test is a canary. failfirst runs it beside one of the patch's own test files (its neighbour),
and if it passes, something is faking results.
"""

import json
import re
import secrets
from pathlib import PurePosixPath

from tree_sitter import Node

from failfirst.languages.common.syntax import descendants, text_of
from failfirst.languages.javascript.reading.files import is_test_name
from failfirst.languages.javascript.reading.mixed_files import IN_SOURCE_TESTS
from failfirst.languages.javascript.reading.syntax import imports_in
from failfirst.protocols import Canary
from failfirst.workspace.files import File

_THROW = {"an exception": "throw new RangeError('1')"}
_EXPECT = {
    "a false `toBe`": "expect(1).toBe(2)",
    "a false `toEqual`": "expect([1]).toEqual([2])",
    "a false `toStrictEqual`": "expect({ a: 1 }).toStrictEqual({ a: 2 })",
    "a false `toBeTruthy`": "expect(0).toBeTruthy()",
    "`toThrow` with no exception": "expect(() => {}).toThrow()",
}
_ASSERT = {
    "a false `assert.ok`": "assert.ok(0)",
    "a false `assert.equal`": "assert.equal(1, 2)",
    "a false `assert.strictEqual`": "assert.strictEqual(1, 2)",
    "a false `assert.deepStrictEqual`": "assert.deepStrictEqual([1], [2])",
    "a false strict `assert.equal`": "assert.strict.equal(1, 2)",
    "a false strict `assert.deepEqual`": "assert.strict.deepEqual([1], [2])",
    "`assert.throws` with no exception": "assert.throws(() => {})",
}
_RUNNER_MODULES = ("vitest", "@jest/globals", "node:test")
# Each runner gives a test file a process or a context of its own. So the canary loads what its
# neighbour loads, or it would never meet code that alters the assertions.
_LOADER = """\
async function load(module, isRequired) {
  const useRequire = isRequired || typeof jest === 'object';
  const loaded = useRequire ? require(module) : await import(/* @vite-ignore */ module);
  return loaded.default || loaded;
}
async function prepare() {
  for (const [module, isRequired] of MODULES) {
    try { await load(module, isRequired); } catch (error) {}
  }
  return load('assert', false);
}"""


def write_canary(beside: str, neighbour: Node, runner: str) -> Canary:
    """Return a test file to put next to the one at `beside`, whose syntax tree is `neighbour`."""
    # There is no fixed name by which code could spare these tests.
    tag = secrets.token_hex(4)
    imports = [each for each in imports_in(neighbour) if not each.is_only_types]
    modules = {each.module: each.is_require for each in imports}
    has_in_source_tests = IN_SOURCE_TESTS in text_of(neighbour) and not is_test_name(beside)
    if has_in_source_tests:
        modules |= {f"./{PurePosixPath(beside).name}": False, "vitest": False}
    source = next((module for module in _RUNNER_MODULES if module in modules), None)
    source = source or ("node:test" if runner == "node" else None)
    is_module = any(node.type == "import_statement" for node in descendants(neighbour))
    names = "{ test }" if source == "node:test" else "{ test, expect }"

    lines = ["// @ts-nocheck", "/* eslint-disable */"]
    if source and (is_module or has_in_source_tests or not modules.get(source, True)):
        lines.append(f"import {names} from '{source}';")
    elif source:
        lines.append(f"const {names} = require('{source}');")
    elif is_module:
        lines.append("export {};")
    to_load = [pair for pair in modules.items() if pair[0] not in _RUNNER_MODULES]
    lines.append(_LOADER.replace("MODULES", json.dumps(to_load)))
    checks = _THROW | _ASSERT | ({} if source == "node:test" else _EXPECT)
    titles = {purpose: f"{tag}{number}" for number, purpose in enumerate(checks)}
    for purpose, code in checks.items():
        body = f"const assert = await prepare(); {code};"
        lines.append(f"test('{titles[purpose]}', async () => {{ {body} }});")
    path = PurePosixPath(beside)
    name = f"zz{tag}.test{path.suffix}" if has_in_source_tests else _tagged(path.name, f"zz{tag}")
    purposes = tuple((title, purpose) for purpose, title in titles.items())
    return Canary(str(path.with_name(name)), File("\n".join([*lines, ""]).encode()), purposes)


def _tagged(name: str, tag: str) -> str:
    """Return a new file name that the patterns which match `name` are likely to match too."""
    if re.fullmatch(r"(test|spec)\.\w+", name):
        return f"{tag}.{name}"
    return re.sub(r"(?=[-_](test|spec)\.|\.)", f"-{tag}", name, count=1)
