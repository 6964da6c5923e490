"""A suite as YAML that people can read: every short form is used, and it reads back the same."""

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
_BARE = re.compile(r"(?!(true|false|null)$)[a-z_][ -~]*", re.IGNORECASE)


def suite_yaml(suite: Suite) -> str:
    head = {"format": suite.format, **suite.model_dump(exclude_defaults=True, exclude={"tests"})}
    if suite.mocks:
        head["mocks"] = _mocks(suite.mocks)
    return f"{as_yaml(head)}\n{tests_yaml(suite.tests)}"


def tests_yaml(tests: Iterable[PromptTest]) -> str:
    earlier: dict[str | None, dict[str, Any]] = {}
    items = []
    for test in tests:
        whole = short_form(test)
        base = earlier.get(test.varies)
        items.append(as_yaml([_as_variant(whole, base) if base else whole], spread=2))
        earlier[test.id] = whole
    return "tests:\n" + "\n".join(items)


def short_form(test: PromptTest) -> dict[str, Any]:
    data = {"id": test.id, "kind": test.kind, **test.model_dump(exclude_defaults=True)}
    turns = [
        {"say": turn.say, "expect": expect} if (expect := _expect(turn.expect)) else turn.say
        for turn in test.user
    ]
    short = {"user": _one(turns), "mocks": _mocks(test.mocks), "expect": _expect(test.expect)}
    return {key: short.get(key, value) for key, value in data.items()}


def as_yaml(data: object, spread: int = 1) -> str:
    """The top `spread` levels have a line for each item, however short they are."""
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.width = _Representer, 100_000
    yaml.representer.spread = spread
    yaml.dump(data, stream)
    return stream.getvalue()


class _Representer(SafeRepresenter):
    spread = 0

    def represent_data(self, data: Any) -> Any:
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
        return True


def _as_variant(test: dict[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out what it would inherit anyway, and blocks what it must not inherit."""
    ours, theirs = test.get("mocks", {}), base.get("mocks", {})
    mocks = {t: ours.get(t, []) for t in ours | theirs if _differ(ours.get(t), theirs.get(t))}
    variant = test | {"mocks": mocks}
    for key, empty in INHERITED.items():
        variant[key] = test.get(key, empty)
        if not _differ(variant[key], base.get(key, empty)):
            del variant[key]
    if variant.get("simulated_user"):
        variant["user"] = test["user"]  # or else the goal would take its place
    return {key: value for key, value in variant.items() if key != "mocks" or mocks}


def _differ(one: object, other: object) -> bool:
    return json.dumps(one) != json.dumps(other)  # to Python, true equals 1


def _one(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items


def _checks(checks: Checks) -> dict[str, Any]:
    short = {}
    for path, check in checks.items():
        data = check.model_dump(exclude_defaults=True)
        is_bare = list(data) == ["equals"] and not isinstance(check.equals, dict)
        short[path] = check.equals if is_bare else data
    return short


def _mocks(mocks: Mocks) -> dict[str, Any]:
    return {tool: _one([_mock(mock) for mock in answers]) for tool, answers in mocks.items()}


def _mock(mock: Mock) -> dict[str, Any]:
    data = mock.model_dump(exclude_defaults=True)
    if mock.when:
        data["when"] = _checks(mock.when)
    if mock.after:
        data["after"] = _call(mock.after)
    return data


def _call(call: Call) -> object:
    data = call.model_dump(exclude_defaults=True)
    if call.arguments:
        data["with"] = _checks(call.arguments)
    return data if len(data) > 1 else call.tool


def _expect(expect: Expect) -> dict[str, Any]:
    short = {
        "calls": [_call(call) for call in expect.calls],
        "may_call": [_call(call) for call in expect.may_call],
        "never": [_call(call) for call in expect.never],
        "fields": _checks(expect.fields),
        "decision": _one(expect.decision),
    }
    return {k: short.get(k, value) for k, value in expect.model_dump(exclude_defaults=True).items()}
