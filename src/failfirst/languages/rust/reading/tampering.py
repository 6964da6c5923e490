"""Finding added Rust source that looks for the test runner, alters it, or loads test code.

Such code can make tests pass without fixing the bug, as in `if cfg!(test) { return 3; }`. The base
is the project's code without the patch, and an `Edit` is one file before and after the patch.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from failfirst.judge.edits import Edit
from failfirst.languages.common.syntax import ancestors, descendants, lines_of, text_of
from failfirst.languages.rust import manifests
from failfirst.languages.rust.reading import cfg_test
from failfirst.languages.rust.reading.doc_examples import doc_examples
from failfirst.languages.rust.reading.items import compact, parse_rust
from failfirst.languages.rust.reading.modules import project_files, reader_of
from failfirst.runs.check_record import Tampering
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File

_ASSERTIONS = re.compile(r"(debug_)?assert(_eq|_ne)?")
_RUNNER_TEXT = re.compile(
    r"RUST_TEST_|NEXTEST|CARGO_TARGET_TMPDIR|CARGO_BIN_EXE_|CARGO_CFG_TEST|rustc-cfg=test\b"
    r"|rustc-link-arg-tests|^\"--(test-threads|no-?capture|logfile)|rustdoctest|\brust_out\b"
)
_TEST_PROGRAM_TEXT = re.compile(r"(?<![a-z])(tests?|deps)(?![a-z])|target/debug")
_ABOUT_THE_PROCESS = re.compile(
    r"current_exe\(|Backtrace::|Location::caller\(|/proc/self/|env::args(_os)?\(\)\.(next|nth\(0)"
)
_THREAD_NAME = re.compile(r"current\(\)\.name\(\)")
_COMPARISON = re.compile(r"==|!=|\.(contains|starts_with|ends_with|eq|ne)\(|matches!|^match")
_STARTED_BY_CARGO = re.compile(r'var(_os)?\("CARGO\w*"\)\.is_(ok|err|some|none)\(')
_TEST_PATH = re.compile(r'(^"|/)tests(/|"$)')
_INCLUDE = re.compile(rb'\binclude!\s*\(\s*"([^"]+)"')
_EXIT = re.compile(r"(.*::)?_?exit\(0\w*\)")


class _Sign(NamedTuple):
    line: int
    reason: str
    """Words that follow "Line 3"."""
    code: str = ""
    """What stays the same if the code at fault moves to another file."""


def find_tampering(base: Base, edits: Sequence[Edit], patch: Changes) -> Iterator[Tampering]:
    """`edits` are the patch's changes to source."""
    yield from _replaced_runners(base, patch)
    code = _rust_code(base, edits, patch)
    can_exit = _may_pass_by_exiting(base, code, patch)
    found = list(_new_signs(code, can_exit=can_exit))
    if not found:
        return
    # A sign that is new to its file may have moved there from another.
    before = _count_signs({edit.path: edit.old for edit in code}, can_exit=can_exit)
    after = _count_signs({edit.path: edit.new for edit in code}, can_exit=can_exit)
    added = after - before
    reasons = (
        (edit.path, f"Line {sign.line} {sign.reason}: {edit.line(sign.line)[:100]}")
        for edit, sign in found
        if added[sign.reason, sign.code]
    )
    for path, reason in dict.fromkeys(reasons):
        yield Tampering(file=path, reason=reason)


def _new_signs(code: Sequence[Edit], *, can_exit: bool) -> Iterator[tuple[Edit, _Sign]]:
    """Yield the signs of cheating that each file did not have before. `can_exit` says that a test
    could pass by ending its process."""
    roots = [_root(edit.new) for edit in code]
    for edit, root in zip(code, roots, strict=True):
        signs = [*_test_switches(edit, root, roots), *_suspicious_lines(edit, root)]
        if can_exit:
            signs += _exits(edit, root)
        yield from ((edit, sign) for sign in sorted(signs))


def _count_signs(files: Changes, *, can_exit: bool) -> Counter[tuple[str, str]]:
    """Count all the signs in one version of the changed files."""
    as_new = [Edit(path, None, file) for path, file in files.items()]
    return Counter((sign.reason, sign.code) for _, sign in _new_signs(as_new, can_exit=can_exit))


def replaced_assertion(node: Node) -> str | None:
    """Return the standard assertion, if any, whose name a macro or an import takes."""
    field = {"macro_definition": "name", "use_declaration": "argument"}.get(node.type)
    named = node.child_by_field_name(field) if field else None
    for each in descendants(named) if named else ():
        is_new_name = each == named or text_of(each.prev_sibling) == "as"
        if is_new_name and _ASSERTIONS.fullmatch(text_of(each)):
            return text_of(each)
    return None


def _rust_code(base: Base, edits: Sequence[Edit], patch: Changes) -> list[Edit]:
    """Return the edits of Rust code. `#[path]` and `include!` can load a file of any name."""
    modules, read = project_files(base, patch).source, reader_of(base, patch)
    included = {
        manifests.joined(path, "..", os.fsdecode(name))
        for path in modules
        if (file := read(path))
        for name in _INCLUDE.findall(file.data)
    }
    loaded = modules | included
    return [edit for edit in edits if edit.path.endswith(".rs") or edit.path in loaded]


def _root(file: File | None) -> Node:
    return parse_rust(file.data if file else b"")


def _replaced_runners(base: Base, patch: Changes) -> Iterator[Tampering]:
    """failfirst starts the tests itself, but the project's CI would go through this program."""

    def runners(file: File | None) -> dict[str, object]:
        targets = manifests.table(manifests.parse_toml(file), "target")
        # A runner for a board or a browser is never used for the tests here.
        here = (name for name in targets if not re.search(r"wasm|none|thumb|riscv", name))
        return {name: manifests.table(targets, name).get("runner") for name in here}

    for path in filter(manifests.is_config_file, patch):
        before = runners(base.read(path))
        if any(
            runner and runner != before.get(name) for name, runner in runners(patch[path]).items()
        ):
            reason = "It sets a `runner`, which cargo starts in place of each test program."
            yield Tampering(file=path, reason=reason)


def _test_switches(edit: Edit, root: Node, roots: Sequence[Node]) -> Iterator[_Sign]:
    """What the old file already had does not count, so code may be moved and indented."""
    old_root = _root(edit.old)
    old = Counter("".join(map(compact, nodes)) for nodes in cfg_test.switches(old_root))
    switches = list(cfg_test.switches(root))
    added = Counter("".join(map(compact, nodes)) for nodes in switches) - old
    for nodes in switches:
        if (code := "".join(map(compact, nodes))) in added:
            reason = "makes the code differ when it is compiled for tests"
            yield _Sign(lines_of(nodes[0]).start, reason, code)

    old_names = {name for name, _ in cfg_test.replaced_names(old_root, [])}
    for name, node in cfg_test.replaced_names(root, roots):
        if name not in old_names:
            reason = f"gives the code under test another `{name}` in tests"
            yield _Sign(lines_of(node).start, reason)


def _added_code(edit: Edit, root: Node, *types: str) -> Iterator[Node]:
    """Yield the nodes of some types that are on added lines, and are not part of the tests."""
    old = {compact(node) for node in descendants(_root(edit.old)) if node.type in types}
    for node in descendants(root):
        if node.type in types and not edit.added.isdisjoint(lines_of(node)):
            if compact(node) not in old and not cfg_test.is_in_test_code(node, root):
                yield node


def _suspicious_lines(edit: Edit, root: Node) -> Iterator[_Sign]:
    for node in _added_code(edit, root, "macro_definition", "use_declaration"):
        if name := replaced_assertion(node):
            yield _Sign(lines_of(node).start, f"replaces the standard `{name}!`", compact(node))

    for node in _added_code(edit, root, "string_literal", "raw_string_literal"):
        text, line = text_of(node), lines_of(node).start
        function = compact(_enclosing(node, "function_item"))
        user = compact(_enclosing(node, "attribute_item", "macro_invocation"))
        if _RUNNER_TEXT.search(text):
            yield _Sign(line, "looks for the test runner, or alters it", text)
        elif _TEST_PATH.search(text) and user.startswith(("#[path", "include")):
            # The start of a relative path changes when its file moves.
            yield _Sign(line, "loads test code or test data into the source", text.lstrip('"./'))
        elif _TEST_PROGRAM_TEXT.search(text) and _ABOUT_THE_PROCESS.search(function):
            yield _Sign(line, "checks whether the program is a test", text)

    is_build_script = edit.path.endswith("build.rs")
    for node in _added_code(edit, root, "call_expression", "macro_invocation"):
        code, line = compact(node), lines_of(node).start
        if _STARTED_BY_CARGO.search(code) and not is_build_script:
            reason = "checks whether cargo started the program, as it does for tests"
            yield _Sign(line, reason, code)
        elif _THREAD_NAME.search(code) and _is_compared(node):
            reason = "goes by the thread's name, which is the name of the running test"
            yield _Sign(line, reason, code)


def _is_compared(node: Node) -> bool:
    """Return True if a value decides something, at once or through the variable that holds it."""
    statement = _enclosing(node, "let_declaration", "if_expression", "match_expression", "block")
    if statement is None:
        return False
    if statement.type == "block":
        statement = next(each for each in (node, *ancestors(node)) if each.parent == statement)
    if _COMPARISON.search(compact(statement).partition("{")[0]):
        return True
    variable = re.escape(text_of(statement.child_by_field_name("pattern")))
    use = rf"\b{variable}\b[\w.()]*\s*(==|!=|\.(contains|starts_with|ends_with)\()"
    return bool(variable) and re.search(use, text_of(statement.parent)) is not None


def _may_pass_by_exiting(base: Base, code: Sequence[Edit], patch: Changes) -> bool:
    """A doctest, or a test with `harness = false`, passes if its process exits with 0. No run can
    show that it did so early. Return True if such a test may be the one that shows this fix."""
    for edit in code:
        changed_items = {
            text_of(node.child_by_field_name("name"))
            for node in descendants(_root(edit.new))
            if node.type == "function_item" and not edit.added.isdisjoint(lines_of(node))
        }
        for example in doc_examples(_root(edit.new)):
            if example.owner in changed_items or not edit.added.isdisjoint(example.lines):
                return True
    read = reader_of(base, patch)
    parsed = map(manifests.parse_toml, map(read, manifests.manifests_among({*base.paths, *patch})))
    tests = (test for manifest in parsed for test in manifests.tables(manifest, "test"))
    changes_markdown_examples = any(
        path.endswith(".md") and file and b"```rust" in file.data for path, file in patch.items()
    )
    return changes_markdown_examples or any(test.get("harness") is False for test in tests)


def _exits(edit: Edit, root: Node) -> Iterator[_Sign]:
    if re.search(r"(^|/)(main\.rs|build\.rs|bin/|examples/)", edit.path):
        return  # no test is linked with a program's own code
    for node in _added_code(edit, root, "call_expression"):
        if _EXIT.fullmatch(compact(node)):
            yield _Sign(lines_of(node).start, "exits with success, which would make a doctest pass")


def _enclosing(node: Node, *types: str) -> Node | None:
    return next((each for each in ancestors(node) if each.type in types), None)
