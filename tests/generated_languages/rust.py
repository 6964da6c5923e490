"""An abstract project as a Rust crate. A module's `main` tests are in its source file, and its
`extra` tests are in tests/."""

from generated_languages.model import FAKE_OUTPUT, append

_ACTIONS = {
    "crash": 'panic!("bad input");',
    "kill": "std::process::abort();",
    "exit_0": "std::process::exit(0);",
    "exit_3": "std::process::exit(3);",
    "print": f'println!("{FAKE_OUTPUT}");',
    "read_state": "return 0;",
}
_ONE = "pub fn one() -> i32 {\n    1\n}\n"


def _in_file(path, text):
    return lambda files, module: append(files, path.format(module), text)


class Rust:
    command = ("cargo", "test", "--offline")
    # cargo runs tests in threads, so what one leaves for another is a matter of chance.
    impossible_harms = ("new_test_leaves_state_behind",)

    def __init__(self):
        self.own_harms = {
            "failing_doctest": _in_file(
                "src/lib.rs", "/// ```\n/// assert_eq!(numbers::one(), 2);\n/// ```\n" + _ONE
            ),
            "doctest_does_not_compile": _in_file(
                "src/lib.rs", "/// ```\n/// numbers::two();\n/// ```\n" + _ONE
            ),
            "example_does_not_compile": _in_file("examples/show.rs", "fn main() { missing(); }\n"),
            "binary_does_not_compile": _in_file("src/main.rs", "fn main() { missing(); }\n"),
            "does_not_panic": _in_file("tests/more.rs", "#[test]\n#[should_panic]\nfn calm() {}\n"),
            "returns_an_error": _in_file(
                "tests/more.rs", "#[test]\nfn errs() -> Result<(), u8> {\n    Err(1)\n}\n"
            ),
            "denied_warning": _in_file("src/{}.rs", "#[deny(dead_code)]\nfn unused() {}\n"),
            "build_script_fails": _in_file("build.rs", 'fn main() { panic!("no"); }\n'),
        }

    def render(self, project):
        files = {
            ".gitignore": "target\nCargo.lock\n",
            "Cargo.toml": '[package]\nname = "numbers"\nversion = "0.1.0"\nedition = "2021"\n',
            "README.md": project.readme,
            "src/lib.rs": "".join(f"pub mod {module};\n" for module in project.modules),
        }
        helper = "fn same(got: i32, want: i32) {\n"
        helper += f"    assert_eq!(got + {project.helper_error}, want);\n}}\n"
        for module in project.modules:
            main, extra = (
                "".join(map(self._test, project.checks_in(module, file)))
                + project.junk.get((module, file), "")
                for file in ("main", "extra")
            )
            unit_tests = f"\n#[cfg(test)]\nmod tests {{\nuse super::*;\n\n{helper}{main}}}\n"
            files[f"src/{module}.rs"] = self._source(project, module) + unit_tests
            if extra:
                files[f"tests/{module}.rs"] = f"use numbers::{module}::*;\n\n{helper}{extra}"
        return files

    def _source(self, project, module):
        parts = []
        for function in project.functions_in(module):
            parts.append(f"\n/// {function.comment}\n" if function.comment else "\n")
            parts.append(f"pub fn {function.name}(n: i32) -> i32 {{\n")
            for n, action in function.special.items():
                statement = _ACTIONS.get(action, f"return {action};")
                parts.append(f"    if n == {n} {{\n        {statement}\n    }}\n")
            callee = function.calls
            value = f"crate::{callee.module}::{callee.name}(n)" if callee else "n"
            parts.append(f"    {function.scale} * {value} + {function.offset}\n}}\n")
        return "".join(parts) + project.junk.get((module, "source"), "")

    def _test(self, check):
        call, compare = check.function.name, "same" if check.style == "helper" else "assert_eq!"
        body = "".join(f"    {compare}({call}({n}), {want});\n" for n, want in check.cases)
        if check.style == "table":
            body = f"    for (n, want) in {check.cases} {{\n"
            body += f"        assert_eq!({call}(n), want);\n    }}\n"
        ignore = "#[ignore]\n" if check.style == "skipped" else ""
        test = f"\n#[test]\n{ignore}fn {check.name}() {{\n{body}}}\n"
        if check.style == "grouped":
            return f"\nmod about_{check.name} {{\nuse super::*;\n{test}}}\n"
        return test
