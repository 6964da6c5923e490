"""For `prompt init`: starts a spec from an agent's existing prompt and tools, as YAML.

A spec is the YAML file that says what an LLM agent must do. Its rules are conditions that every
conversation must meet. A model may draft them (see `drafting.py`), and each drafted rule quotes the
sentence of the prompt that it comes from.
"""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from failfirst.errors import InputError
from failfirst.prompt.logs.conversation import NO_RESULT, RecordedConversation
from failfirst.prompt.logs.reading import read_logs
from failfirst.prompt.rules.drafting import RuleDraft
from failfirst.prompt.rules.model import EXAMPLE_RULE
from failfirst.prompt.running.versions import read_version
from failfirst.prompt.spec.importing import import_tools
from failfirst.prompt.spec.lint.names import check_names
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.writing import as_yaml

_CONVERSATIONS_SAMPLED = 200


def empty_draft(name: str, prompt: Path | None, tools: Path | None) -> RuleDraft:
    """Return a spec with the tools and no rules yet. Raises InputError."""
    text = read_version(prompt).prompt
    if prompt and not text.strip():
        raise InputError(f"{prompt} is empty.", "Give the agent's system prompt as --prompt.")
    spec = Spec(spec_id=name, tools=import_tools(tools) if tools else [], rules=[])
    for finding in check_names(spec):
        raise InputError(f"{tools}: {finding.message}", finding.next_step)
    return RuleDraft(spec, text)


def example_results(logs: Sequence[Path]) -> dict[str, Any]:
    """Return one successful result for each tool, from the first conversations in the logs."""
    examples: dict[str, Any] = {}
    for item in islice(read_logs(logs), _CONVERSATIONS_SAMPLED):
        messages = item.messages if isinstance(item, RecordedConversation) else ()
        for call in (call for message in messages for call in message.calls):
            if call.result is not NO_RESULT and not call.failed and not examples.get(call.tool):
                examples[call.tool] = call.result
    return examples


def spec_yaml(draft: RuleDraft, drafted_by: str | None) -> str:
    """Return the spec's file. The sentences that no rule covers follow the rules, as comments."""
    data = draft.spec.model_dump(mode="json", exclude_defaults=True)
    head = {key: data[key] for key in ("spec_id", "definitions") if key in data}
    parts = ["# yaml-language-server: $schema=spec.schema.json\n" + as_yaml(head, 2)]
    if draft.spec.rules:
        note = _comment(f"Drafted by {drafted_by}. Check that each rule says what its quote says.")
    else:
        note = _comment(f"Add rules here. {EXAMPLE_RULE}")
    parts.append(note + as_yaml({"rules": data.get("rules", [])}, 3))
    if uncovered := draft.uncovered():
        comments = [_comment(f"- {sentence}") for sentence in uncovered]
        parts.append("".join(["# No rule covers these sentences of the prompt:\n", *comments]))
    if "tools" in data:
        parts.append(as_yaml({"tools": data["tools"]}, 3))
    return "\n".join(part.rstrip("\n") + "\n" for part in parts)


def _comment(text: str) -> str:
    """Return the text as one line of YAML comment, without any character that YAML refuses."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return f"# {re.sub(' +', ' ', printable)}\n"
