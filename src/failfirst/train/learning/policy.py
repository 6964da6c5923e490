"""A model in this process, answering many conversations in batches and keeping their tokens."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart
from pydantic_ai.models import Model
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.usage import RequestUsage

from failfirst.agents.budget import Budget
from failfirst.agents.written_calls import with_written_calls
from failfirst.train.chat import Recorder
from failfirst.train.learning.tokens import Transcript
from failfirst.train.learning.weights import Weights
from failfirst.train.recipe import Recipe
from failfirst.workspace.parallel import Cancelled, in_parallel

T = TypeVar("T")
Sample = Callable[[Sequence[Sequence[int]], Sequence[int]], list[list[int]]]

# Waiting for a batch is not the model's fault, so only steps and tokens limit a rollout.
_A_MONTH = 30 * 24 * 3600


@dataclass(frozen=True)
class _Request:
    seat: int
    ids: list[int]
    limit: int
    reply: Future[list[int]] = field(default_factory=Future)


class Policy:
    """For one batch of rollouts. It samples once all of them wait, so a seed decides it."""

    def __init__(self, weights: Weights, recipe: Recipe, sample: Sample) -> None:
        self._weights, self._recipe, self._sample = weights, recipe, sample
        self._context = weights.context(recipe.context_tokens)
        self._changed = threading.Condition()
        self._waiting: list[_Request] = []
        self._unfinished = self._free_workers = 0
        self._is_over = False
        self.transcripts: dict[int, Transcript] = {}
        """By seat."""

    def budget(self, budget: Budget) -> Budget:
        reply = min(budget.reply_tokens, self._recipe.reply_tokens)
        return replace(budget, reply_tokens=reply, max_seconds=_A_MONTH, request_seconds=_A_MONTH)

    def run(self, rollouts: Sequence[Callable[[], T]], workers: int) -> list[T]:
        """Sampling stays in this thread, which has the trainer's device and hears Ctrl-C."""
        self._unfinished, self._free_workers = len(rollouts), workers
        results: dict[int, T] = {}
        work = [lambda n=n: results.update({n: rollouts[n]()}) for n in range(len(rollouts))]
        with ThreadPoolExecutor(1) as pool:
            # The last of these ends the others, if this thread stops early.
            all_of = [*work, lambda: self._wait(lambda: not self._unfinished)]
            playing = pool.submit(in_parallel, all_of, len(all_of))
            playing.add_done_callback(lambda _: self._end())
            try:
                with contextlib.suppress(Cancelled):
                    while self._answer():
                        pass
            except BaseException:
                self._end()
                raise
            playing.result()
        return [results[n] for n in range(len(rollouts))]

    @contextlib.contextmanager
    def seat(self, number: int, heard: Recorder) -> Iterator[Model]:
        transcript = self.transcripts[number] = Transcript(self._weights.tokenizer)

        async def ask(_: list[ModelMessage], info: AgentInfo) -> ModelResponse:
            prompt = transcript.prompt(heard.chats[-1].messages, heard.chats[-1].tools)
            allowed = (info.model_settings or {}).get("max_tokens", self._recipe.reply_tokens)
            ids: list[int] = []
            if (limit := min(allowed, self._context - len(prompt.ids))) > 0:
                ids = await asyncio.wrap_future(self._request(_Request(number, prompt.ids, limit)))
                transcript.reply(prompt, ids)
            return self._response(len(prompt.ids), ids, info)

        self._take_a_worker()
        try:
            yield FunctionModel(ask, model_name=self._weights.name)
        finally:
            with self._changed:
                self._unfinished, self._free_workers = self._unfinished - 1, self._free_workers + 1
                self._changed.notify_all()

    def _request(self, request: _Request) -> Future[list[int]]:
        with self._changed:
            if self._is_over:
                raise Cancelled
            self._waiting.append(request)
            self._free_workers += 1
            self._changed.notify_all()
        return request.reply

    def _answer(self) -> bool:
        self._wait(lambda: len(self._waiting) == self._unfinished)
        requests = sorted(self._waiting, key=lambda request: (len(request.ids), request.seat))
        size = self._recipe.generate_together
        for batch in (requests[start : start + size] for start in range(0, len(requests), size)):
            replies = self._sample([each.ids for each in batch], [each.limit for each in batch])
            for request, reply in zip(batch, replies, strict=True):
                with self._changed:
                    self._take_a_worker()
                    self._waiting.remove(request)
                    request.reply.set_result(reply)
        return bool(requests)

    def _response(self, prompt_tokens: int, ids: list[int], info: AgentInfo) -> ModelResponse:
        """As a server would parse it. With the context full, it is cut off before it begins."""
        is_whole = bool(ids) and ids[-1] in self._weights.stop_tokens
        text = self._weights.tokenizer.decode(ids[:-1] if is_whole else ids)
        plain = ModelResponse(
            [TextPart(text if text.strip() else "(nothing)")],  # or it would be the server's fault
            usage=RequestUsage(input_tokens=prompt_tokens, output_tokens=len(ids)),
            finish_reason="stop" if is_whole else "length",
        )
        parsed = with_written_calls(plain, info.function_tools)
        before, tag, _ = text.partition("<tool_call>")
        if parsed.tool_calls and tag and before.strip():
            return replace(parsed, parts=[TextPart(before), *parsed.parts])
        return parsed

    def _take_a_worker(self) -> None:
        """Tests that fought over the processors would run into their time limits."""
        with self._changed:
            self._wait(lambda: self._free_workers > 0)
            self._free_workers -= 1

    def _wait(self, until: Callable[[], bool]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._is_over or until())
            if self._is_over:
                raise Cancelled

    def _end(self) -> None:
        with self._changed:
            self._is_over = True
            while self._waiting:
                self._waiting.pop().reply.set_exception(Cancelled())
            self._changed.notify_all()
