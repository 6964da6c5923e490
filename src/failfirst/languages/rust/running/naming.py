"""From the names that a test program lists to failfirst's ids, which begin with the test's file."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from failfirst.languages.rust.reading.doc_examples import DOCTEST, DocExample, doc_examples
from failfirst.languages.rust.reading.find_tests import find_tests
from failfirst.languages.rust.reading.items import parse_rust
from failfirst.languages.rust.reading.modules import Module, Reader

_DOCTEST_NAME = re.compile(r"(?P<file>.+?) - (?P<item>.*?) ?\(line (?P<line>\d+)\).*")


@dataclass(frozen=True)
class ListedTest:
    name: str
    """What the test program calls it."""
    id: str
    is_only_compiled: bool = False
    """A doctest with `no_run` is reported as "ok", although it never runs."""


def name_unit_test(name: str, modules: Sequence[Module], read: Reader) -> ListedTest:
    """Turn `parser::tests::adds` into `src/parser.rs::tests::adds`. `modules` are its crate's."""
    parts = tuple(name.split("::"))
    around = [module for module in modules if parts[:-1][: len(module.path)] == module.path]
    depth = max(len(module.path) for module in around)
    # Under `cfg`, one module may have a file for each platform.
    files = [module.file for module in around if len(module.path) == depth]
    for path in files:
        file = read(path)
        defined = find_tests(file.data) if file else {}
        for end in range(len(parts), depth, -1):
            # An attribute such as #[rstest] turns a function into a module of cases.
            function, case = "::".join(parts[depth:end]), "/".join(parts[end:])
            if function in defined:
                return ListedTest(name, f"{path}::{function}" + (f"[{case}]" if case else ""))
    return ListedTest(name, f"{files[0]}::{'::'.join(parts[depth:])}")


def name_doctests(
    names: Sequence[str], path_of: Callable[[str], str], read: Reader
) -> list[ListedTest]:
    """Turn each `src/lib.rs - add (line 7)` into an id such as `src/lib.rs::add::doctest-1`.

    `path_of` gives the path from the checkout's root for a path of rustdoc's.
    """
    matches = [match for name in names if (match := _DOCTEST_NAME.fullmatch(name))]
    counts: Counter[str] = Counter()
    tests = {}
    for match in sorted(matches, key=lambda match: int(match["line"])):
        path = path_of(match["file"])
        item = re.findall(r"\w+", re.sub(r"<.*>", "", match["item"]))
        if example := _example_at(path, int(match["line"]), item, read):
            test = ListedTest(match[0], f"{path}::{example.name}", "no_run" in example.flags)
        else:
            # It comes from a Markdown file or a macro.
            owner = "::".join([path, *item])
            counts[owner] += 1
            is_only_compiled = "no_run" in _line(path, int(match["line"]), read)
            test = ListedTest(match[0], f"{owner}::{DOCTEST}{counts[owner]}", is_only_compiled)
        tests[match[0]] = test
    return [tests[match[0]] for match in matches]


def _example_at(path: str, line: int, item: Sequence[str], read: Reader) -> DocExample | None:
    file = read(path) if path.endswith(".rs") else None
    for example in doc_examples(parse_rust(file.data)) if file else ():
        # An example from an included README has a line number of that file, and no item.
        if line in example.lines and (item or not example.owner):
            return example
    return None


def _line(path: str, number: int, read: Reader) -> str:
    file = read(path)
    lines = file.data.splitlines() if file else []
    return b"".join(lines[number - 1 : number]).decode(errors="replace")


def unique(test: str, crate_root: str, taken: set[str]) -> str:
    """Return an id that is not in `taken`. A file that two crates include has its tests twice, and
    the later ones get their crate as their case."""
    function, _, case = test.removesuffix("]").partition("[")
    label = ", ".join(filter(None, [case, crate_root]))
    candidate, number = test, 1
    while candidate in taken:
        candidate = f"{function}[{label}]" if number == 1 else f"{function}[{label} {number}]"
        number += 1
    return candidate
