"""Write a suite of tests as YAML that is easy to read, and that reads back as the same suite.

Defaults are left out and short forms are used, such as `never: [refund]` for `never: [{tool:
refund}]`. A variant, which is a test that `varies` an earlier one, lists only what differs from
that test.
"""

import io
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from failfirst.prompt.suite.checks import Checks
from failfirst.prompt.suite.model import INHERITED, Call, Expect, Mock, Mocks, PromptTest, Suite

_ONE_LINE = 70
"""A list or a mapping of up to this many characters is written on one line."""
_BARE = re.compile(r"(?!(true|false|null)$)[a-z_][ -~]*", re.IGNORECASE)
"""The strings that can be written without quotes and still read back as strings."""


def suite_yaml(suite: Suite) -> str:
    """Return the whole suite as the text of a YAML file."""
    head = {"format": suite.format, **suite.model_dump(exclude_defaults=True, exclude={"tests"})}
    if suite.mocks:
        head["mocks"] = _short_mocks(suite.mocks)
    return f"{as_yaml(head)}\n{tests_yaml(suite.tests)}"


def tests_yaml(tests: Iterable[PromptTest]) -> str:
    """Return only the `tests:` section, with a blank line between tests."""
    earlier: dict[str | None, dict[str, Any]] = {}
    items = []
    for test in tests:
        whole = short_form(test)
        base = earlier.get(test.varies)
        items.append(as_yaml([_as_variant(whole, base) if base else whole], spread=2))
        earlier[test.id] = whole
    return "tests:\n" + "\n".join(items)


def short_form(test: PromptTest) -> dict[str, Any]:
    """Return a test as plain data, with short forms and without defaults."""
    data = {"id": test.id, "kind": test.kind, **test.model_dump(exclude_defaults=True)}
    turns = [
        {"say": turn.say, "expect": expect} if (expect := _short_expect(turn.expect)) else turn.say
        for turn in test.user
    ]
    short = {
        "user": _unwrap_single(turns),
        "mocks": _short_mocks(test.mocks),
        "expect": _short_expect(test.expect),
    }
    return {key: short.get(key, value) for key, value in data.items()}


def as_yaml(data: object, spread: int = 1) -> str:
    """Format plain data as YAML.

    A short list or mapping goes on one line, except in the top `spread` levels of nesting.
    """
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.width = _Representer, 100_000
    yaml.representer.spread = spread
    yaml.dump(data, stream)
    return stream.getvalue()


class _Representer(SafeRepresenter):
    """Chooses how ruamel.yaml quotes strings and lays out lists and mappings."""

    spread = 0
    """How many more levels of nesting must have a line for each item."""

    def represent_data(self, data: Any) -> Any:
        """Return the YAML node for one value. ruamel.yaml calls this for each value in turn."""
        if isinstance(data, str):
            style = None if _BARE.fullmatch(data) else '"'
            return self.represent_scalar("tag:yaml.org,2002:str", data, style)
        if not isinstance(data, dict | list):
            return super().represent_data(data)
        self.alias_key = None
        is_short = self.spread <= 0 and len(json.dumps(data)) <= _ONE_LINE
        self.spread -= 1
        try:
            if isinstance(data, list):
                return self.represent_sequence("tag:yaml.org,2002:seq", data, is_short)
            return self.represent_mapping("tag:yaml.org,2002:map", list(data.items()), is_short)
        finally:
            self.spread += 1

    def ignore_aliases(self, data: Any) -> bool:
        """Write a repeated value out again, instead of as an anchor and an alias."""
        return True


def _as_variant(test: dict[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
    """Return a test's data without what it would inherit from `base` anyway.

    Where the base has something that the test lacks, an empty value is written so that it is not
    inherited.
    """
    own_mocks, base_mocks = test.get("mocks", {}), base.get("mocks", {})
    mocks = {
        tool: own_mocks.get(tool, [])
        for tool in own_mocks | base_mocks
        if _differ(own_mocks.get(tool), base_mocks.get(tool))
    }
    variant = test | {"mocks": mocks}
    for key, empty in INHERITED.items():
        variant[key] = test.get(key, empty)
        if not _differ(variant[key], base.get(key, empty)):
            del variant[key]
    if variant.get("simulated_user"):
        variant["user"] = test["user"]  # or else the goal would take its place
    return {key: value for key, value in variant.items() if key != "mocks" or mocks}


def _differ(one: object, other: object) -> bool:
    """Return True if two values differ as JSON."""
    return json.dumps(one) != json.dumps(other)  # to Python, true equals 1


def _unwrap_single(items: list[Any]) -> Any:
    """Return the item of a one-item list, and any other list as it is."""
    return items[0] if len(items) == 1 else items


def _short_checks(checks: Checks) -> dict[str, Any]:
    """Return checks in short form, where `{equals: 20}` is just `20`."""
    short = {}
    for path, check in checks.items():
        data = check.model_dump(exclude_defaults=True)
        is_bare = list(data) == ["equals"] and not isinstance(check.equals, dict)
        short[path] = check.equals if is_bare else data
    return short


def _short_mocks(mocks: Mocks) -> dict[str, Any]:
    """Return each tool's mocks in short form."""
    return {
        tool: _unwrap_single([_short_mock(mock) for mock in answers])
        for tool, answers in mocks.items()
    }


def _short_mock(mock: Mock) -> dict[str, Any]:
    """Return one mock in short form."""
    data = mock.model_dump(exclude_defaults=True)
    if mock.when:
        data["when"] = _short_checks(mock.when)
    if mock.after:
        data["after"] = _short_call(mock.after)
    return data


def _short_call(call: Call) -> object:
    """Return an expected call in short form: just the tool's name, if nothing else is set."""
    data = call.model_dump(exclude_defaults=True)
    if call.arguments:
        data["with"] = _short_checks(call.arguments)
    return data if len(data) > 1 else call.tool


def _short_expect(expect: Expect) -> dict[str, Any]:
    """Return an `expect` in short form."""
    short = {
        "calls": [_short_call(call) for call in expect.calls],
        "may_call": [_short_call(call) for call in expect.may_call],
        "never": [_short_call(call) for call in expect.never],
        "fields": _short_checks(expect.fields),
        "decision": _unwrap_single(expect.decision),
    }
    return {k: short.get(k, value) for k, value in expect.model_dump(exclude_defaults=True).items()}
