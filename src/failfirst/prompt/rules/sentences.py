"""Splits a prompt, which may be Markdown, into sentences, and finds those that a rule quotes.

A rule is a checkable condition on an LLM agent's behaviour. Its `quote` is the sentence of the
agent's system prompt that it comes from. Matching the two shows which sentences have no rule.
"""

import re
from collections.abc import Iterable

from markdown_it import MarkdownIt

_SENTENCE_END = re.compile(
    r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?])\s+(?=[^a-z\s])|(?<=[\u3002\uff01\uff1f])"
)
# Many prompts have one instruction a line, with no full stop and no blank line between.
_NEW_LINE_OF_ITS_OWN = re.compile(r"\n\s*(?=[A-Z<|])|(?<=>)\s*\n")
_TAG = re.compile(r"</?[\w-]+>")


def sentences_in(prompt: str) -> list[str]:
    """Return each sentence once, in order, with single spaces. Headings are left out."""
    tokens = MarkdownIt().parse(prompt)
    sentences = []
    for index, token in enumerate(tokens):
        if index and tokens[index - 1].type == "heading_open":
            continue
        for line in _NEW_LINE_OF_ITS_OWN.split(token.content):
            sentences += [single_spaced(part) for part in _SENTENCE_END.split(line)]
    worded = (each for each in sentences if re.search(r"\w", _TAG.sub("", each)))
    return list(dict.fromkeys(worded))


def quoted_sentences(quote: str, sentences: Iterable[str]) -> list[str]:
    """Return the sentences that stand whole in the quotation."""
    text = single_spaced(quote)
    found = []
    for sentence in sorted(sentences, key=len, reverse=True):
        if sentence in text:
            found.append(sentence)
            text = text.replace(sentence, "\n")  # a shorter sentence inside it is not quoted
    return found


def single_spaced(text: str) -> str:
    """Replace each run of white space with one space, and strip both ends."""
    return " ".join(text.split())
