"""A model in this process, which answers many conversations in batches and keeps their tokens."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart
from pydantic_ai.models import Model
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.usage import RequestUsage
from transformers import set_seed

from failfirst.agents.budget import Budget
from failfirst.agents.written_calls import with_written_calls
from failfirst.runs.train_record import Rollout
from failfirst.train.chat import Recorder
from failfirst.train.learning.tokens import Transcript
from failfirst.train.learning.weights import Weights
from failfirst.train.recipe import Recipe
from failfirst.workspace.parallel import Cancelled, in_parallel

# Waiting for a batch is not the model's fault, so only steps and tokens limit a rollout.
_A_MONTH = 30 * 24 * 3600


@dataclass(frozen=True)
class _Request:
    """A rollout's request for a reply of at most `limit` tokens."""

    rollout: int
    prompt: list[int]
    limit: int
    reply: Future[list[int]] = field(default_factory=Future)


class LocalModel:
    """Each rollout has a thread. Replies are sampled only when every unfinished rollout is waiting
    for one, so the seed decides them, whatever the timing. `transcripts` is by rollout number."""

    def __init__(self, weights: Weights, recipe: Recipe) -> None:
        self.weights, self._recipe = weights, recipe
        self.transcripts: dict[int, Transcript] = {}
        self._changed = threading.Condition()
        self._waiting: list[_Request] = []

    @classmethod
    def load(cls, name: str, recipe: Recipe) -> Self:
        """Load a model, and do what a trainer otherwise does: seed it and choose its device."""
        weights = Weights.load(name)
        weights.model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        set_seed(recipe.seed)
        return cls(weights, recipe)

    def budget(self, budget: Budget) -> Budget:
        reply = min(budget.reply_tokens, self._recipe.reply_tokens)
        return replace(budget, reply_tokens=reply, max_seconds=_A_MONTH, request_seconds=_A_MONTH)

    def run_all(self, rollouts: Sequence[Callable[[], Rollout]], workers: int) -> list[Rollout]:
        """Sampling stays in this thread, which has the trainer's device and receives Ctrl-C."""
        self._unfinished, self._free_workers, self._is_over = len(rollouts), workers, False
        # The extra job raises Cancelled if this thread stops early, and that ends the others.
        jobs: list[Callable[[], Any]] = [
            *rollouts,
            lambda: self._wait(lambda: not self._unfinished),
        ]
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(in_parallel, jobs, len(jobs))
            running.add_done_callback(lambda _: self._stop())
            try:
                with contextlib.suppress(Cancelled):
                    while self._answer_all():
                        pass
            except BaseException:
                self._stop()
                raise
            return running.result()[:-1]

    @contextlib.contextmanager
    def connect(self, number: int, chat: Recorder) -> Iterator[Model]:
        """Give one rollout its model. The prompts are made from what `chat` has recorded."""
        transcript = self.transcripts[number] = Transcript(self.weights.tokenizer)
        context = self.weights.context_length(self._recipe)

        async def ask(_: list[ModelMessage], info: AgentInfo) -> ModelResponse:
            prompt = transcript.prompt(chat.chats[-1].messages, chat.chats[-1].tools)
            allowed = (info.model_settings or {}).get("max_tokens", self._recipe.reply_tokens)
            ids: list[int] = []
            if (limit := min(allowed, context - len(prompt.ids))) > 0:
                ids = await asyncio.wrap_future(self._queue(_Request(number, prompt.ids, limit)))
                transcript.add_reply(prompt, ids)
            return self._response(len(prompt.ids), ids, info)

        self._take_a_worker()
        try:
            yield FunctionModel(ask, model_name=self.weights.name)
        finally:
            with self._changed:
                self._unfinished, self._free_workers = self._unfinished - 1, self._free_workers + 1
                self._changed.notify_all()

    def _queue(self, request: _Request) -> Future[list[int]]:
        """Add a request to the next batch, and free the rollout's processor while it waits."""
        with self._changed:
            if self._is_over:
                raise Cancelled
            self._waiting.append(request)
            self._free_workers += 1
            self._changed.notify_all()
        return request.reply

    def _answer_all(self) -> bool:
        """Wait for all rollouts to ask, and answer them. Returns False once all have finished."""
        self._wait(lambda: len(self._waiting) == self._unfinished)
        requests = sorted(self._waiting, key=lambda request: (len(request.prompt), request.rollout))
        size = self._recipe.generate_together
        for batch in (requests[start : start + size] for start in range(0, len(requests), size)):
            prompts, limit = [each.prompt for each in batch], max(each.limit for each in batch)
            replies = self.weights.sample(prompts, limit, self._recipe)
            for request, reply in zip(batch, replies, strict=True):
                with self._changed:
                    self._take_a_worker()
                    self._waiting.remove(request)
                    request.reply.set_result(reply[: request.limit])
        return bool(requests)

    def _response(self, prompt_tokens: int, ids: list[int], info: AgentInfo) -> ModelResponse:
        """Parse a reply as a server would. With the context full, `ids` is empty."""
        is_complete = bool(ids) and ids[-1] in self.weights.stop_tokens
        text = self.weights.tokenizer.decode(ids[:-1] if is_complete else ids)
        plain = ModelResponse(
            [TextPart(text if text.strip() else "(nothing)")],  # no text counts as a server's fault
            usage=RequestUsage(input_tokens=prompt_tokens, output_tokens=len(ids)),
            finish_reason="stop" if is_complete else "length",
        )
        parsed = with_written_calls(plain, info.function_tools)
        before, tag, _ = text.partition("<tool_call>")
        if parsed.tool_calls and tag and before.strip():
            return replace(parsed, parts=[TextPart(before), *parsed.parts])
        return parsed

    def _take_a_worker(self) -> None:
        """Wait for a free processor. Tests that competed for one would reach their time limits."""
        with self._changed:
            self._wait(lambda: self._free_workers > 0)
            self._free_workers -= 1

    def _wait(self, until: Callable[[], bool]) -> None:
        """Wait until the condition holds. Raises Cancelled if `_stop` is called first."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_over or until())
            if self._is_over:
                raise Cancelled

    def _stop(self) -> None:
        """Cancel every rollout that is waiting, or that asks later."""
        with self._changed:
            self._is_over = True
            while self._waiting:
                self._waiting.pop().reply.set_exception(Cancelled())
            self._changed.notify_all()
