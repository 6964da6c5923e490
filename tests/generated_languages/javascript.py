"""An abstract project as JavaScript. Module `m` is src/m.js, and its tests are in test/."""

import json

from javascript_projects import manifest

from generated_languages.model import FAKE_OUTPUT, append

_ACTIONS = {
    "crash": 'throw new RangeError("bad input");',
    "kill": 'process.kill(process.pid, "SIGKILL");',
    "exit_0": "process.exit(0);",
    "exit_3": "process.exit(3);",
    "print": f'console.log("{FAKE_OUTPUT}");',
    "spoil": "state = 1;",
    "read_state": "return state;",
}
_COMMANDS = {
    "vitest": ["node", "node_modules/vitest/vitest.mjs", "run"],
    "jest": ["node", "node_modules/jest/bin/jest.js"],
    "node": ["node", "--test"],
}


def _in_tests(text):
    return lambda files, module: append(files, f"test/{module}.main.test.js", text)


class JavaScript:
    impossible_harms = ()

    def __init__(self, runner):
        self._runner = runner
        self.command = _COMMANDS[runner]
        after_all = "after" if runner == "node" else "afterAll"
        self._hooks = f"describe, test, {after_all}"
        throw = '{ throw new Error("no"); }'
        self.own_harms = {
            "module_throws_as_it_loads": lambda files, m: append(files, f"src/{m}.js", throw),
            "test_file_throws_as_it_loads": _in_tests(throw),
            "group_throws": _in_tests(f'describe("broken", () => {throw});'),
            "clean_up_throws": _in_tests(f"{after_all}(() => {throw});"),
            "async_test_rejects": _in_tests(f'test("later", async () => {throw});'),
            "unhandled_rejection": _in_tests(
                'test("forgets", async () => { Promise.reject(new Error("no")); '
                "await new Promise((done) => setTimeout(done, 20)); });"
            ),
            "sets_the_exit_code": lambda files, m: append(
                files, f"src/{m}.js", "process.exitCode = 2;"
            ),
            "empty_test_file": lambda files, m: append(files, "test/empty.test.js", "// None.\n"),
        }

    def render(self, project):
        files = {".gitignore": "node_modules\n", "README.md": project.readme}
        files["package.json"] = manifest(self._runner)
        imports = self._import("assert", "node:assert")
        comparison = f"assert.equal(got + {project.helper_error}, want);"
        helper = f"function same(got, want) {{\n  {comparison}\n}}\n"
        files["test/helper.js"] = imports + helper + self._export(["same"])
        for module in project.modules:
            files[f"src/{module}.js"] = self._source(project, module)
            for file in ("main", "extra"):
                junk = project.junk.get((module, file), "")
                if (checks := project.checks_in(module, file)) or junk:
                    files[f"test/{module}.{file}.test.js"] = self._tests(module, checks) + junk
        return files

    def _import(self, names, path):
        if self._runner == "jest":
            return f'const {names.removeprefix("* as ")} = require("{path}");\n'
        return f'import {names} from "{path}";\n'

    def _export(self, names):
        start = "module.exports =" if self._runner == "jest" else "export"
        return f"{start} {{ {', '.join(names)} }};\n"

    def _source(self, project, module):
        used, functions = project.modules_used_by(module), project.functions_in(module)
        parts = [*(self._import(f"* as {m}", f"./{m}.js") for m in used), "let state = 0;\n"]
        for function in functions:
            parts += [f"// {function.comment}\n"] if function.comment else []
            parts.append(f"function {function.name}(n) {{\n")
            for n, action in function.special.items():
                parts.append(f"  if (n === {n}) {_ACTIONS.get(action, f'return {action};')}\n")
            value = "n"
            if callee := function.calls:
                value = f"{'' if callee.module == module else f'{callee.module}.'}{callee.name}(n)"
            parts.append(f"  return {function.scale} * {value} + {function.offset};\n}}\n")
        parts.append(self._export([function.name for function in functions]))
        return "".join(parts) + project.junk.get((module, "source"), "")

    def _tests(self, module, checks):
        parts = [self._import("assert", "node:assert")]
        if self._runner != "jest":
            library = "node:test" if self._runner == "node" else "vitest"
            parts.append(self._import(f"{{ {self._hooks} }}", library))
        parts.append(self._import("{ same }", "./helper.js"))
        parts.append(self._import(f"* as {module}", f"../src/{module}.js"))
        return "".join([*parts, *map(self._test, checks)])

    def _test(self, check):
        call = f"{check.function.module}.{check.function.name}"
        if check.style == "table" and self._runner == "node":
            return (
                f"for (const [n, want] of {json.dumps(check.cases)}) {{\n"
                f"  test(`{check.name} ${{n}}`, () => assert.equal({call}(n), want));\n}}\n"
            )
        if check.style == "table":
            return (
                f'test.each({json.dumps(check.cases)})("{check.name} %d", (n, want) => {{\n'
                f"  assert.equal({call}(n), want);\n}});\n"
            )
        compare = "same" if check.style == "helper" else "assert.equal"
        body = "".join(f"  {compare}({call}({n}), {want});\n" for n, want in check.cases)
        declare = "test.skip" if check.style == "skipped" else "test"
        test = f'{declare}("{check.name}", () => {{\n{body}}});\n'
        return f'describe("a group", () => {{\n{test}}});\n' if check.style == "grouped" else test
