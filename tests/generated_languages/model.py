"""A project in no particular language: functions from a number to a number, and their tests."""

from dataclasses import dataclass, field


@dataclass
class Function:
    """Returns `scale * n + offset`, where `n` has first gone through `calls`."""

    module: str
    name: str
    scale: int
    offset: int
    calls: "Function | None" = None
    special: dict = field(default_factory=dict)
    """What it does first for some inputs. A number is returned. The other choices are `crash`,
    `kill`, `exit_0`, `exit_3`, `print`, `spoil` (change the module's state) and `read_state`."""
    comment: str = ""

    def meant(self, n):
        """Return the right result, which `special` has no part in."""
        return self.scale * (self.calls.meant(n) if self.calls else n) + self.offset


@dataclass
class Check:
    """One test. Each module has two test files: `main`, and `extra`."""

    name: str
    function: Function
    cases: list
    """Pairs of an input and the expected result."""
    style: str = "plain"
    """Or `table`, `grouped`, `helper` or `skipped`."""
    file: str = "main"


@dataclass
class Project:
    modules: list
    functions: list
    checks: list
    buggy: Function
    bad_inputs: list
    helper_error: int = 0
    """What the tests' helper wrongly adds to each result."""
    junk: dict = field(default_factory=dict)
    """Text to add at the end of a module's `source`, `main` or `extra`, by (module, that word)."""
    readme: str = "# Numbers\n"

    def functions_in(self, module):
        return [function for function in self.functions if function.module == module]

    def modules_used_by(self, module):
        callees = (function.calls for function in self.functions_in(module) if function.calls)
        return sorted({callee.module for callee in callees} - {module})

    def checks_in(self, module, file):
        return [c for c in self.checks if (c.function.module, c.file) == (module, file)]


# What a passing test looks like in each runner's output.
FAKE_OUTPUT = "\\nok 1 - fine\\n--- PASS: TestFine (0.00s)\\nPASS\\ntest fine ... ok\\n"


def append(files, path, text):
    files[path] = files.get(path, "") + text
