"""Turns a conversation into the tokens that the model sees, and marks those that it wrote."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from failfirst.errors import InputError
from failfirst.train.chat import Chat, Message


@dataclass
class Segment:
    """Tokens that the model saw or wrote as one sequence."""

    ids: list[int] = field(default_factory=list)
    by_model: list[bool] = field(default_factory=list)
    """For each token, whether the model wrote it. Only those count in the loss."""
    text: str = ""


class Transcript:
    """A conversation is one segment for as long as each prompt extends the one before. A new one
    starts when the chat template rewrites the past, as it does to list a new phase's tools."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.segments: list[Segment] = []

    def prompt(self, messages: Sequence[Message], tools: Sequence[Message]) -> Segment:
        """Return the prompt for the next reply. It is not kept until `add_reply` is called."""
        text = self._render(messages, tools, add_generation_prompt=True)
        last = self.segments[-1] if self.segments else Segment()
        past = last if text.startswith(last.text) else Segment()
        new = self._tokenizer.encode(text[len(past.text) :], add_special_tokens=False)
        return Segment([*past.ids, *new], past.by_model + [False] * len(new), text)

    def add_reply(self, prompt: Segment, ids: Sequence[int]) -> None:
        """Keep a prompt and its reply. They replace the last segment if they extend it."""
        if self.segments and prompt.text.startswith(self.segments[-1].text):
            self.segments.pop()
        text = prompt.text + self._tokenizer.decode(ids, clean_up_tokenization_spaces=False)
        self.segments.append(
            Segment([*prompt.ids, *ids], prompt.by_model + [True] * len(ids), text)
        )

    def replay(self, chat: Chat, stop_tokens: Sequence[int]) -> list[Segment]:
        """Return a recorded chat's segments, as if this model had written its replies."""
        for index, message in enumerate(chat.messages):
            if message.get("weight"):
                prompt = self.prompt(chat.messages[:index], chat.tools)
                whole = self._render(chat.messages[: index + 1], chat.tools)
                if not whole.startswith(prompt.text):
                    raise InputError(
                        "The model's chat template changes the prompt when it adds a reply.",
                        "Put a chat_template.jinja that only appends in the model's folder.",
                    )
                ids = self._tokenizer.encode(whole[len(prompt.text) :], add_special_tokens=False)
                ends = (n + 1 for n, token in enumerate(ids) if token in stop_tokens)
                self.add_reply(prompt, ids[: max(ends, default=None)])
        return self.segments

    def _render(
        self, messages: Sequence[Message], tools: Sequence[Message], **options: bool
    ) -> str:
        render = self._tokenizer.apply_chat_template
        return str(render(list(messages), tools=list(tools), tokenize=False, **options))
