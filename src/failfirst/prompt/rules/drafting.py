"""For `prompt init`: has a model draft a spec's rules from an agent's system prompt.

A rule is kept only if it quotes a whole sentence of the prompt, and passes lint.

A spec is the YAML file that says what an LLM agent must do. A rule is a condition that every
conversation must meet, such as `{tool: refund, require: args.amount <= 100}`. Raising Refusal sends
the drafting model an error message, and lets it try again.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from failfirst.agents.phase import Phase, Refusal
from failfirst.prompt.rules.model import Rule
from failfirst.prompt.rules.sentences import quoted_sentences, sentences_in, single_spaced
from failfirst.prompt.spec.lint.rules import check_rules
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.templates import render

_MAX_EXAMPLE_CHARS = 1_500


@dataclass
class RuleDraft:
    """A spec that gains rules. `spec` always holds everything that was accepted so far."""

    spec: Spec
    prompt: str
    refused: dict[str, str] = field(default_factory=dict)
    """The reason for each rule, by id, that was refused and never corrected."""

    def phase(self, example_results: Mapping[str, Any]) -> Phase[None]:
        """Return the instructions and the tools for the model's conversation.

        `example_results` shows it what each of the agent's tools returns. The inner functions are
        the model's tools, so their docstrings are sent to it.
        """

        def define(name: str, expression: str) -> str:
            """Name an expression, for rules and later definitions to use."""
            definitions = {**self.spec.definitions, name: expression}
            self._accept_if_clean(self.spec.model_copy(update={"definitions": definitions}))
            return f"Defined `{name}`."

        def add_rule(rule: Rule) -> str:
            """Add one rule."""
            try:
                self._add(rule)
            except Refusal as refusal:
                self.refused[rule.id] = str(refusal)
                raise
            self.refused.pop(rule.id, None)
            return f"Added. {len(self.uncovered())} sentences have no rule."

        def finish() -> None:
            """Say that every sentence which can be checked has its rule."""

        goal = render(
            "draft_rules.md",
            tools=self._tools_text(example_results),
            prompt=self.prompt,
            sentences=sentences_in(self.prompt),
        )
        return Phase("draft rules", goal, [define, add_rule], [finish])

    def uncovered(self) -> list[str]:
        """Return the sentences of the prompt that no rule quotes."""
        sentences = sentences_in(self.prompt)
        covered = {s for rule in self.spec.rules for s in quoted_sentences(rule.quote, sentences)}
        return [sentence for sentence in sentences if sentence not in covered]

    def _add(self, rule: Rule) -> None:
        """Add a rule to the spec, or raise Refusal with the reason for the model."""
        if rule.python:
            raise Refusal("A drafted rule cannot run Python. Use an expression or a rubric.")
        if rule.if_unknown:
            raise Refusal("Leave out `if_unknown`. That choice is the user's.")
        quote, sentences = single_spaced(rule.quote), sentences_in(self.prompt)
        if quote not in sentences and quote not in single_spaced(self.prompt):
            raise Refusal("`quote` is not in the prompt. Copy the sentence word for word.")
        if not quoted_sentences(quote, sentences):
            raise Refusal("`quote` must hold a whole sentence, as the list of sentences gives it.")
        rules = [*self.spec.rules, rule.model_copy(update={"quote": quote})]
        self._accept_if_clean(self.spec.model_copy(update={"rules": rules}))

    def _accept_if_clean(self, spec: Spec) -> None:
        """Make `spec` the current one, or raise Refusal if lint finds anything in its rules."""
        findings = [finding for finding in check_rules(spec) if finding.code != "no-rules"]
        if findings:
            raise Refusal(" ".join(f"{each.message} {each.next_step}" for each in findings[:3]))
        self.spec = spec

    def _tools_text(self, example_results: Mapping[str, Any]) -> str:
        """Describe each of the agent's tools for the model, with an example of its result."""
        lines = []
        for tool in self.spec.tools:
            lines.append(tool.model_dump_json(exclude_defaults=True))
            if tool.name in example_results:
                example = json.dumps(example_results[tool.name])[:_MAX_EXAMPLE_CHARS]
                lines.append(f"  One result of {tool.name}: {example}")
        return "\n".join(lines)
