"""The hosted models that users are shown are the ones in `model_names.py`, and are current."""

import re
from pathlib import Path

import pytest
from pydantic_ai.models import known_model_names

from failfirst.agents.model import connect
from failfirst.agents.model_names import EXAMPLE_MODELS
from failfirst.agents.price import find_price

ROOT = Path(__file__).parents[2]
# The source holds the text of `--help` and of every message.
SHOWN_TO_USERS = [
    "*.md",
    "action.yml",
    "docs/**/*.md",
    "examples/**/*.*ml",
    ".github/**/*.*ml",
    "src/**/*.py",
]
HOSTED_MODEL = re.compile(
    r"\b(?:claude-(?:[a-z]+-)?\d|gpt-\d|gemini-\d|(?<=openai:)o\d)(?:[\w.-]*\w)?"
)
# A paper's result can be repeated only with the paper's own models.
PAPERS_SECTION = re.compile(r"^## The papers' tables$.*?(?=^## )", re.M | re.S)


@pytest.mark.parametrize("name", EXAMPLE_MODELS)
def test_the_sdk_knows_and_prices_each_example_and_has_no_end_date_for_it(name, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    model = connect(name, None)  # sends nothing
    assert name in known_model_names()
    assert find_price(model) is not None
    assert model.profile.get("deprecation") is None


def test_users_are_shown_no_other_hosted_model():
    named = set()
    for pattern in SHOWN_TO_USERS:
        for path in ROOT.glob(pattern):
            text = PAPERS_SECTION.sub("", path.read_text(encoding="utf-8"))
            named |= {(str(path.relative_to(ROOT)), name) for name in HOSTED_MODEL.findall(text)}
    examples = {name.partition(":")[2] for name in EXAMPLE_MODELS}
    assert sorted((path, name) for path, name in named if name not in examples) == []
    assert any(path == "README.md" for path, _ in named)
