"""Run every lint check on a spec, and give each finding its severity, file and line.

Names are checked first. Then, if the spec has a decision tree, the solver checks which paths
through it can be taken. The solver has a limited budget, and a check that exceeds it is reported as
"undecided".

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The solver works
out for which values each branch is taken. The overlay is the section of the spec that says where
each variable in those conditions gets its value, and what the agent answers at each leaf.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from failfirst.prompt.document import Document, Location, load_document
from failfirst.prompt.spec.diagrams import ALL, TooComplex
from failfirst.prompt.spec.lint import routes
from failfirst.prompt.spec.lint.branches import check_branches
from failfirst.prompt.spec.lint.failures import unhandled_failures
from failfirst.prompt.spec.lint.findings import ERRORS, LintFinding, join_names
from failfirst.prompt.spec.lint.names import check_names
from failfirst.prompt.spec.lint.overlay import check_overlay
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.overlay import Overlay
from failfirst.prompt.spec.reach import Reachability
from failfirst.prompt.spec.solver import Solver
from failfirst.prompt.spec.tree import DecisionTree

_Model = TypeVar("_Model", bound=BaseModel)
_MAX_NAME_FINDINGS = 200
"""Lint stops after this many findings about names, since suggesting corrections is slow."""
_CODES_THAT_STOP_PATH_CHECKS = ("duplicate-name", "unknown-value", "schema")
"""After such a finding at a node, the tree's meaning is unclear, so paths are not checked."""
_SCHEMA_ADVICE = "Correct it. `failfirst prompt schema` prints the format, for you or your editor."


def lint_file(
    path: Path, overlay: Path | None = None, *, strict: bool = False
) -> list[LintFinding]:
    """Lint a spec file and an optional overlay file, and return the findings in line order.

    With `strict`, warnings become errors. Raises InputError if a file is not readable YAML.
    """
    document = load_document(path)
    overlay_document = load_document(overlay) if overlay else None
    spec, findings = _validated(document, Spec, ())
    if overlay_document:
        loaded_overlay, problems = _validated(overlay_document, Overlay, ("overlay",))
        findings += problems
        spec = (
            spec.model_copy(update={"overlay": loaded_overlay}) if spec and loaded_overlay else None
        )
    if spec:
        findings = lint_spec(spec, strict=strict)

    def with_line(finding: LintFinding) -> LintFinding:
        if overlay_document and finding.location[:1] == ("overlay",):
            return replace(
                finding,
                file=overlay_document.name,
                line=overlay_document.line(*finding.location[1:]),
            )
        return replace(finding, file=document.name, line=document.line(*finding.location))

    return sorted(map(with_line, findings), key=lambda f: (f.file != document.name, f.line))


def lint_spec(spec: Spec, *, strict: bool = False) -> list[LintFinding]:
    """Lint a loaded spec. The findings have no file or line. With `strict`, all are errors."""
    tree = DecisionTree(spec) if spec.decision_tree else None
    name_findings = chain(
        check_names(spec), check_overlay(tree) if tree else (), _check_rules(spec)
    )
    findings = list(islice(name_findings, _MAX_NAME_FINDINGS + 1))
    if len(findings) > _MAX_NAME_FINDINGS:
        message = f"Lint stopped after {_MAX_NAME_FINDINGS} problems with names."
        findings[-1] = LintFinding(
            "undecided", (), message, "Correct those, then run lint again.", severity="error"
        )
    if tree:
        findings += _unparsed(tree)
        if not any(f.code in _CODES_THAT_STOP_PATH_CHECKS and f.node for f in findings):
            findings += _PathChecks(tree).run()
    return [replace(f, severity="error") if strict or f.code in ERRORS else f for f in findings]


def _check_rules(spec: Spec) -> Iterator[LintFinding]:
    """Yield the findings about the spec's rules, and about tool names that a model cannot use."""
    if spec.decision_tree:
        yield from _tool_names_that_providers_refuse(spec)
    if spec.rules or not spec.decision_tree:
        from failfirst.prompt.spec.lint.rules import check_rules  # loads the CEL library

        yield from check_rules(spec)


def _tool_names_that_providers_refuse(spec: Spec) -> Iterator[LintFinding]:
    """Yield a finding for each tool name that has a dot or is too long for a model's API.

    This matters only with a decision tree, whose tools are offered to a model. A spec that only
    grades logs may use such names, since MCP allows them.
    """
    for index, tool in enumerate(spec.tools):
        if "." in tool.name or len(tool.name) > 64:
            message = f"Providers refuse the tool name `{tool.name}`."
            advice = "Use at most 64 letters, digits, `_` and `-`."
            yield LintFinding("schema", ("tools", index, "name"), message, advice)


def _validated(
    document: Document, model: type[_Model], root: Location
) -> tuple[_Model | None, list[LintFinding]]:
    """Return the document as a `model` and no findings, or None and its format errors.

    `root` is put in front of each finding's location.
    """
    try:
        return model.model_validate(document.data), []
    except ValidationError as error:
        problems = document.problems(error)
    findings = []
    for problem in problems:
        at, node = (*root, *problem.location), None
        if len(at) > 1 and at[0] == "decision_tree":
            entry = document.data["decision_tree"][at[1]]
            node = str(entry["node_id"]) if isinstance(entry, dict) and "node_id" in entry else None
        findings.append(
            LintFinding("schema", at, problem.message, _SCHEMA_ADVICE, node, severity="error")
        )
    return None, findings


def _unparsed(tree: DecisionTree) -> Iterator[LintFinding]:
    """Yield a finding for each branch whose condition does not parse."""
    for edge in (edge for edge in tree.all_edges if edge.parse_error):
        yield LintFinding(
            "unparsed-condition",
            (*tree.location(edge), "when"),
            f"`{edge.text[:200]}` is not a condition: {edge.parse_error}. So {edge.source} is not "
            "checked for a gap, or for overlaps with this branch.",
            "Write comparisons joined by `and`, `or` and `not`. Give anything else a name.",
            edge.source,
        )


class _PathChecks:
    """Runs the checks that need the solver, and notes those that exceed its budget."""

    def __init__(self, tree: DecisionTree) -> None:
        self._tree = tree
        self._findings: list[LintFinding] = []
        self._undecided: list[str] = []

    def run(self) -> list[LintFinding]:
        """Return the findings of all the checks, and one more if any check could not finish."""
        tree = self._tree
        solver = Solver(tree)
        solver.budget_for_search()
        reach = None
        try:
            reach = Reachability(solver)
        except TooComplex:
            self._undecided.append("which branches each path rules out")
        self._findings += routes.unreachable_nodes(tree, reach)

        solver.budget_for_search()
        for node in tree.nodes:
            solver.budget_for_branches(len(tree.edges[node]))
            # A node with no known way to it is checked for every combination of values.
            arriving = reach.at(node) if reach and reach.at(node) else ALL
            self._collect(f"the branches of {node}", check_branches(solver, node, arriving))
            self._collect(f"the branches of {node}", unhandled_failures(solver, node))
        solver.budget_for_search()
        for loop in tree.loops:
            self._collect("loops", routes.endless_loop(tree, loop, reach))
        solver.budget_for_search()
        self._collect("the call limit", routes.over_the_limit(solver))
        self._collect("reads before calls", routes.early_reads(solver))
        if self._undecided:
            self._findings.append(self._undecided_finding(paths_are_unknown=reach is None))
        return self._findings

    def _collect(self, subject: str, check: Iterable[LintFinding]) -> None:
        """Keep a check's findings. If it exceeds the budget, note `subject` as undecided."""
        try:
            for finding in check:
                self._findings.append(finding)
        except TooComplex:
            if subject not in self._undecided:
                self._undecided.append(subject)

    def _undecided_finding(self, *, paths_are_unknown: bool) -> LintFinding:
        """Build the finding that lists the checks that could not finish."""
        message = (
            f"The tree is too complex to check in full. Undecided: {join_names(self._undecided)}."
        )
        if paths_are_unknown:
            message += " Each node was checked alone, so the example values may never occur."
        advice = "Split long conditions over several nodes, and read each variable at fewer nodes."
        return LintFinding("undecided", ("decision_tree",), message, advice)
