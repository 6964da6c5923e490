"""Lint a spec's rules and definitions.

A rule is something that must hold in every conversation, often written as an expression in CEL (the
Common Expression Language). A definition gives a name to an expression, so that rules can share it.
In this module, `source` is the text of an expression, and `at` is the location in the spec that a
finding points to.

A spec is the YAML file that says what an LLM agent must do. An example of a rule is `{tool: refund,
require: args.amount <= 100}`. Its scope says where it is checked: at each call, at each reply, or
once at the end. `NAMES` lists the variables that each scope offers.
"""

import re
from collections.abc import Iterator

from failfirst.prompt.document import Location
from failfirst.prompt.rules import source as scan
from failfirst.prompt.rules.expressions import BadExpression, Expressions, matches
from failfirst.prompt.rules.model import EXAMPLE_RULE, Rule
from failfirst.prompt.rules.moments import NAMES, MissingFact
from failfirst.prompt.spec.lint.findings import LintFinding, join_names, suggestion
from failfirst.prompt.spec.lint.names import unknown_tool
from failfirst.prompt.spec.model import Spec

_FUNCTIONS = ("result_of", "results_of", "called", "date", "days", "hours", "sum", "round", "size")
_CEL_WORDS = (
    *("true", "false", "null", "in", "has", "type", "math", "lists", "strings", "optional"),
    *("cel", "dyn", "timestamp", "duration"),
    *("int", "uint", "double", "bool", "string", "bytes", "list", "map"),
)
_SYNTAX_ADVICE = "Expressions are in CEL: write `&&`, `||`, `!` and `==`, and put text in quotes."


def check_rules(spec: Spec) -> Iterator[LintFinding]:
    """Yield the findings for every definition and rule. No Python check is loaded."""
    if not spec.rules:
        yield LintFinding("no-rules", ("rules",), "The spec has no rules yet.", EXAMPLE_RULE)
    if bad_names := list(_bad_definition_names(spec)):
        yield from bad_names  # nothing can be compiled with them
        return
    expressions = Expressions(spec.definitions)
    all_tools = list(spec.tools_by_name)
    for name, source in spec.definitions.items():
        yield from _check_expression(spec, expressions, source, ("definitions", name))
        yield from _check_order(spec, name)
        for argument in dict.fromkeys(scan.arguments_in(source)):
            yield from _check_argument(spec, all_tools, argument, ("definitions", name))
    seen = set()
    for index, rule in enumerate(spec.rules):
        if rule.id in seen:
            message = f"`{rule.id}` is declared twice under `rules`."
            yield LintFinding("duplicate-name", ("rules", index, "id"), message, "Rename one.")
        seen.add(rule.id)
        yield from _check_rule(spec, expressions, rule, ("rules", index))


def _error(code: str, at: Location, message: str, advice: str) -> LintFinding:
    return LintFinding(code, at, message, advice, severity="error")


def _bad_definition_names(spec: Spec) -> Iterator[LintFinding]:
    """Report definitions whose names are not identifiers, or are already taken."""
    for name in spec.definitions:
        at = ("definitions", name)
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            message = f"`{name}` cannot be used as a name in an expression."
            yield _error("bad-expression", at, message, "Use only letters, digits and `_`.")
        elif name in (*NAMES["call"], *_FUNCTIONS, *_CEL_WORDS):
            message = f"`{name}` already has a meaning in expressions."
            yield _error("duplicate-name", at, message, "Rename the definition.")


def _check_order(spec: Spec, name: str) -> Iterator[LintFinding]:
    """Report a definition that uses itself, or one that is defined below it."""
    names = list(spec.definitions)
    too_late = scan.names_in(spec.definitions[name]) & set(names[names.index(name) :])
    for other in sorted(too_late):
        message = f"`{name}` uses `{other}`, which is not defined above it."
        yield _error("unknown-name", ("definitions", name), message, "Reorder the definitions.")


def _check_rule(
    spec: Spec, expressions: Expressions, rule: Rule, at: Location
) -> Iterator[LintFinding]:
    """Check one rule's tool names, regular expressions and CEL expressions."""
    for key in ("tool", "after"):
        for index, tool in enumerate(getattr(rule, key)):
            yield from unknown_tool(spec, tool, (*at, key, index))
    for key in ("says", "never_says", "confirmed"):
        if isinstance(pattern := getattr(rule, key), str):
            yield from _check_pattern(pattern, (*at, key))
    for key, source in rule.expressions.items():
        findings = list(_check_expression(spec, expressions, source, (*at, key)))
        yield from findings
        if not any(finding.severity == "error" for finding in findings):
            yield from _check_use(spec, expressions, rule, source, (*at, key))


def _check_expression(
    spec: Spec, expressions: Expressions, source: str, at: Location
) -> Iterator[LintFinding]:
    """Check that an expression compiles, and that the tools and patterns in it are valid."""
    try:
        expressions.compile(source)
    except BadExpression as error:
        if error.unknown_name:
            known = [*NAMES["call"], *_FUNCTIONS, *spec.definitions]
            otherwise = "Write an argument as `args.NAME`, and put text in quotes."
            advice = suggestion(error.unknown_name, known, otherwise)
            yield _error("unknown-name", at, f"{error}.", advice)
        else:
            yield _error(
                "bad-expression", at, f"This is not an expression: {error}.", _SYNTAX_ADVICE
            )
        return
    for tool in dict.fromkeys(scan.tools_in(source)):
        yield from unknown_tool(spec, tool, at)
    for tool, key in scan.lookup_keys_in(source):
        yield from _check_argument(spec, [tool], key, at)
    for literal in scan.patterns_in(source):
        yield from _check_pattern(str(expressions.compile(literal).eval().plain_value()), at)
    if scan.may_divide_integers(source):
        message = "Dividing one whole number by another drops the remainder: 7 / 2 is 3."
        yield LintFinding("integer-division", at, message, "Divide by `2.0`, or by `double(NAME)`.")


def _check_use(
    spec: Spec, expressions: Expressions, rule: Rule, source: str, at: Location
) -> Iterator[LintFinding]:
    """Check that the expression, and the definitions in it, make sense in this rule."""
    if not expressions.can_be_boolean(source):
        message = "This expression is never true or false."
        yield _error("bad-expression", at, message, "Compare it with something.")
    names = expressions.names_needed(source)
    for name in names:
        if name not in NAMES[rule.scope] and name not in spec.definitions:
            message = f"`{name}` has no value in a rule with `each: {rule.scope}`."
            yield _error("unknown-name", at, message, "Give the rule a `tool`, or use `calls`.")
    arguments = [*scan.arguments_in(source), *_arguments_through_definitions(spec, source)]
    for argument in dict.fromkeys(arguments):
        yield from _check_argument(spec, rule.tool or list(spec.tools_by_name), argument, at)


def _arguments_through_definitions(spec: Spec, source: str) -> list[str]:
    """Return the arguments that an expression reads through definitions, whatever the tool is.

    A definition such as `tool == 'book' ? args.seats : booking.seats` serves several tools, so
    neither it nor the definitions that it uses need fit the tool of any one rule.
    """
    used = set() if scan.chooses_by_call(source) else scan.names_in(source)
    arguments = []
    for name, definition in reversed(spec.definitions.items()):
        if name in used and not scan.chooses_by_call(definition):
            used |= scan.names_in(definition)
            arguments += scan.arguments_in(definition)
    return arguments


def _check_argument(spec: Spec, tools: list[str], name: str, at: Location) -> Iterator[LintFinding]:
    """Report an argument that none of the tools takes, if their schemas list their arguments."""
    known: list[str] = []
    for tool in tools:
        schema = spec.tools_by_name[tool].input_schema if tool in spec.tools_by_name else {}
        properties = schema.get("properties")
        if not properties or not isinstance(properties, dict) or schema.get("additionalProperties"):
            return
        known += properties
    if tools and name not in known:
        message = f"`{name}` is not an argument of {join_names(tools)}."
        advice = suggestion(name, known, f"There are: {join_names(dict.fromkeys(known))}.")
        yield _error("unknown-field", at, message, advice)


def _check_pattern(pattern: str, at: Location) -> Iterator[LintFinding]:
    """Yield a finding if the pattern is not a regular expression that rules can use."""
    try:
        matches(pattern, "")
    except MissingFact as error:
        advice = "Patterns are in RE2's syntax, which has no lookaround and no backreferences."
        yield _error("bad-pattern", at, f"This is an {error}.", advice)
