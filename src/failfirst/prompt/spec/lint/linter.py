"""Runs every check on a spec, and gives each finding its severity and its line."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from failfirst.prompt.document import Document, Location, load_document
from failfirst.prompt.spec.diagrams import ALL, TooTangled
from failfirst.prompt.spec.lint import routes
from failfirst.prompt.spec.lint.branches import check_branches
from failfirst.prompt.spec.lint.failures import unhandled_failures
from failfirst.prompt.spec.lint.findings import ERRORS, Finding, listed
from failfirst.prompt.spec.lint.meanings import check_overlay
from failfirst.prompt.spec.lint.names import check_names
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.overlay import Overlay
from failfirst.prompt.spec.reach import Reach
from failfirst.prompt.spec.solver import Solver
from failfirst.prompt.spec.tree import Tree

_Model = TypeVar("_Model", bound=BaseModel)
_MOST_NAMES = 200
"""Each one costs a search for the name that was meant."""
_UNSETTLING = ("duplicate-name", "unknown-value", "schema")
"""Which of two nodes was meant, or what a wrong value should be, changes every path."""
_SCHEMA_ADVICE = "Correct it. `failfirst prompt schema` prints the format, for you or your editor."


def lint_file(path: Path, overlay: Path | None = None, *, strict: bool = False) -> list[Finding]:
    """In order of line. Raises InputError if a file is not readable YAML."""
    document = load_document(path)
    separate = load_document(overlay) if overlay else None
    spec, findings = _validated(document, Spec, ())
    if separate:
        meanings, faults = _validated(separate, Overlay, ("overlay",))
        findings += faults
        spec = spec.model_copy(update={"overlay": meanings}) if spec and meanings else None
    if spec:
        findings = lint_spec(spec, strict=strict)

    def placed(finding: Finding) -> Finding:
        if separate and finding.location[:1] == ("overlay",):
            return replace(finding, file=separate.name, line=separate.line(*finding.location[1:]))
        return replace(finding, file=document.name, line=document.line(*finding.location))

    return sorted(map(placed, findings), key=lambda f: (f.file != document.name, f.line))


def lint_spec(spec: Spec, *, strict: bool = False) -> list[Finding]:
    """With `strict`, warnings are errors. Findings have no file and no line."""
    tree = Tree(spec) if spec.decision_tree else None
    in_names = chain(check_names(spec), check_overlay(tree) if tree else (), _check_rules(spec))
    findings = list(islice(in_names, _MOST_NAMES + 1))
    if len(findings) > _MOST_NAMES:
        message = f"Lint stopped after {_MOST_NAMES} faults in names."
        findings[-1] = Finding("undecided", (), message, "Correct those.", severity="error")
    if tree:
        findings += _unparsed(tree)
        if not any(f.code in _UNSETTLING and f.node for f in findings):
            findings += _PathChecks(tree).findings
    return [replace(f, severity="error") if strict or f.code in ERRORS else f for f in findings]


def _check_rules(spec: Spec) -> Iterator[Finding]:
    if spec.decision_tree:
        yield from _tool_names_that_providers_refuse(spec)
    if spec.rules or not spec.decision_tree:
        from failfirst.prompt.spec.lint.rules import check_rules  # loads the CEL library

        yield from check_rules(spec)


def _tool_names_that_providers_refuse(spec: Spec) -> Iterator[Finding]:
    """MCP allows such names, and rules can use them. A tree's tools are offered to a model."""
    for index, tool in enumerate(spec.tools):
        if "." in tool.name or len(tool.name) > 64:
            message = f"Providers refuse the tool name `{tool.name}`."
            advice = "Use at most 64 letters, digits, `_` and `-`."
            yield Finding("schema", ("tools", index, "name"), message, advice)


def _validated(
    document: Document, model: type[_Model], root: Location
) -> tuple[_Model | None, list[Finding]]:
    try:
        return model.model_validate(document.data), []
    except ValidationError as error:
        faults = document.faults(error)
    findings = []
    for fault in faults:
        at, node = (*root, *fault.location), None
        if len(at) > 1 and at[0] == "decision_tree":
            entry = document.data["decision_tree"][at[1]]
            node = str(entry["node_id"]) if isinstance(entry, dict) and "node_id" in entry else None
        findings.append(
            Finding("schema", at, fault.message, _SCHEMA_ADVICE, node, severity="error")
        )
    return None, findings


def _unparsed(tree: Tree) -> Iterator[Finding]:
    for edge in (edge for edge in tree.all_edges if edge.fault):
        yield Finding(
            "unparsed-condition",
            (*tree.location(edge), "when"),
            f"`{edge.text[:200]}` is not a condition: {edge.fault}. So {edge.source} is not "
            "checked for a gap, or for overlaps with this branch.",
            "Write comparisons joined by `and`, `or` and `not`. Give anything else a name.",
            edge.source,
        )


class _PathChecks:
    """The checks that need the solver. Each one that runs out of work is named as undecided."""

    def __init__(self, tree: Tree) -> None:
        self.findings: list[Finding] = []
        self._undecided: dict[str, None] = {}
        self._solver = solver = Solver(tree)
        solver.allow_search()
        reach = None
        try:
            reach = Reach(solver)
        except TooTangled:
            self._undecided["which branches each path rules out"] = None
        self.findings += routes.unreachable_nodes(tree, reach)

        solver.allow_search()
        for node in tree.nodes:
            solver.allow_branches(len(tree.edges[node]))
            arriving = (reach and reach.at(node)) or ALL
            self._run(f"the branches of {node}", check_branches(solver, node, arriving))
            self._run(f"the branches of {node}", unhandled_failures(solver, node))
        solver.allow_search()
        for loop in tree.loops:
            self._run("loops", routes.endless_loop(tree, loop, reach))
        solver.allow_search()
        self._run("the call limit", routes.over_the_limit(solver))
        self._run("reads before calls", routes.early_reads(solver))
        if self._undecided:
            self.findings.append(self._excuse(is_local=reach is None))

    def _run(self, subject: str, check: Iterable[Finding]) -> None:
        try:
            for finding in check:
                self.findings.append(finding)
        except TooTangled:
            self._undecided[subject] = None

    def _excuse(self, *, is_local: bool) -> Finding:
        message = f"The tree is too tangled to check in full. Undecided: {listed(self._undecided)}."
        if is_local:
            message += " Each node was checked alone, so no path may lead to a witness."
        advice = "Split long conditions over several nodes, and read each variable at fewer nodes."
        return Finding("undecided", ("decision_tree",), message, advice)
