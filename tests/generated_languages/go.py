"""An abstract project as Go. Each module is a package."""

from generated_languages.model import FAKE_OUTPUT, append

_ACTIONS = {
    "crash": 'panic("bad input")',
    "kill": "syscall.Kill(os.Getpid(), syscall.SIGKILL)",
    "exit_0": "os.Exit(0)",
    "exit_3": "os.Exit(3)",
    "print": f'os.Stdout.WriteString("{FAKE_OUTPUT}")',
    "spoil": "state = 1",
    "read_state": "return state",
}


def _header(module, imports):
    return f"package {module}\n\n" + "".join(f'import "{path}"\n' for path in imports)


def _new_file(name, imports, code):
    return lambda files, m: append(files, f"{m}/{name}", f"{_header(m, imports)}\n{code}\n")


def _camel(name):
    return name.title().replace("_", "")


class Go:
    command = ("go", "test", "./...")
    impossible_harms = ()

    def __init__(self):
        self.own_harms = {
            "init_panics": _new_file("setup.go", [], 'func init() { panic("no") }'),
            "vet_complains": _new_file(
                "label.go", ["fmt"], 'func Label() string { return fmt.Sprintf("%d", "x") }'
            ),
            "unused_import": _new_file("unused.go", ["fmt"], ""),
            "test_main_fails": _new_file(
                "setup_test.go",
                ["os", "testing"],
                "func TestMain(m *testing.M) { m.Run(); os.Exit(1) }",
            ),
            "wrong_example": _new_file(
                "example_test.go",
                ["fmt"],
                "func Example() {\n\tfmt.Println(1)\n\t// Output: 2\n}",
            ),
            "goroutine_panics": _new_file(
                "later_test.go",
                ["testing"],
                'func TestLater(t *testing.T) { go panic("no"); select {} }',
            ),
            "clean_up_fails": _new_file(
                "clean_test.go", ["testing"], "func TestClean(t *testing.T) { t.Cleanup(t.Fail) }"
            ),
            "untested_package_does_not_compile": lambda files, m: append(
                files, "cmd/tool/main.go", "package main\n\nfunc main() { missing() }\n"
            ),
        }

    def render(self, project):
        files = {"go.mod": "module example.test/numbers\n\ngo 1.21\n", "README.md": project.readme}
        for module in project.modules:
            files[f"{module}/{module}.go"] = self._source(project, module)
            files[f"{module}/helper_test.go"] = _header(module, ["testing"]) + (
                "\nfunc same(t *testing.T, got, want int) {\n"
                f"\tif got+{project.helper_error} != want {{\n"
                '\t\tt.Errorf("got %d", got)\n\t}\n}\n'
            )
            for file in ("main", "extra"):
                junk = project.junk.get((module, file), "")
                if (checks := project.checks_in(module, file)) or junk:
                    tests = "".join(map(self._test, checks))
                    # The main file's name comes first, so that its tests run first.
                    name = "a_test.go" if file == "main" else "extra_test.go"
                    files[f"{module}/{name}"] = _header(module, ["testing"]) + tests + junk
        return files

    def _source(self, project, module):
        parts = ["\nvar state int\n"]
        for function in project.functions_in(module):
            parts.append(f"\n// {function.comment}\n" if function.comment else "\n")
            parts.append(f"func {_camel(function.name)}(n int) int {{\n")
            for n, action in function.special.items():
                statement = _ACTIONS.get(action, f"return {action}")
                parts.append(f"\tif n == {n} {{\n\t\t{statement}\n\t}}\n")
            value = "n"
            if callee := function.calls:
                package = "" if callee.module == module else f"{callee.module}."
                value = f"{package}{_camel(callee.name)}(n)"
            parts.append(f"\treturn {function.scale}*{value} + {function.offset}\n}}\n")
        code = "".join(parts)
        imports = [name for name in ("os", "syscall") if f"{name}." in code]
        imports += [f"example.test/numbers/{used}" for used in project.modules_used_by(module)]
        return _header(module, imports) + code + project.junk.get((module, "source"), "")

    def _test(self, check):
        call = _camel(check.function.name)

        def compare(n, want):
            if check.style == "helper":
                return f"same(t, {call}({n}), {want})\n"
            return f'if got := {call}({n}); got != {want} {{\nt.Errorf("got %d", got)\n}}\n'

        body = "".join(compare(n, want) for n, want in check.cases)
        if check.style == "table":
            rows = ", ".join(f'{{"of {n}", {n}, {want}}}' for n, want in check.cases)
            body = (
                f"for _, c := range []struct{{ name string; n, want int }}{{{rows}}} {{\n"
                f"t.Run(c.name, func(t *testing.T) {{\n{compare('c.n', 'c.want')}}})\n}}\n"
            )
        elif check.style == "grouped":
            body = f't.Run("a group", func(t *testing.T) {{\n{body}}})\n'
        elif check.style == "skipped":
            body = f"t.Skip()\n{body}"
        return f"\nfunc Test{_camel(check.name)}(t *testing.T) {{\n{body}}}\n"
