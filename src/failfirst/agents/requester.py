"""Gets one reply from the model within the budget, and retries failures that may be temporary.

The meter counts the requests, tokens and cost of the whole run. A dialect is a way of offering
tools: through the server's own tool calls, or described in text for a server that has none. A reply
in text is held to a JSON schema if the server can do that.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from failfirst.agents.blocking import wait_for
from failfirst.agents.budget import BudgetSpent, Limit, Meter, RequestEstimate
from failfirst.agents.dialect import Dialect, in_plain_messages, response_format
from failfirst.agents.estimate import InputEstimate, count_tokens
from failfirst.agents.failure import (
    EMPTY_REPLY,
    MAX_ATTEMPTS,
    RequestFailure,
    describe_model,
    explain,
    explain_stop,
)
from failfirst.agents.history import MessageHistory, is_blank
from failfirst.agents.model import CUSTOM_PROVIDER
from failfirst.agents.price import find_price
from failfirst.agents.written_calls import with_written_calls
from failfirst.errors import ModelError, UnusableReplies
from failfirst.runs.events import Emit

# The longest wait before a retry, in seconds. If a server asks for more, the run ends.
MAX_RETRY_AFTER = 120.0
# A server that objects to the reply limit gets half of it, down to this.
LOWEST_REPLY_LIMIT = 2_000
# How often one request may be made smaller and sent again.
MAX_SHRINKS = 6
# A request is hanging once it has taken this many times as long as the slowest that was answered.
HANG_FACTOR = 1.5
_LOCAL = (CUSTOM_PROVIDER, "ollama")


@dataclass(frozen=True)
class UnderTest:
    """Settings for a model whose own behaviour is being tested. Its replies are taken as they are:
    an empty one counts as an answer, and nothing is done to help it call tools."""

    reply_limit: int
    temperature: float | None
    """None leaves the provider's default."""
    before_request: Callable[[], object]
    """Called before each request is sent."""


class Requester:
    """Sends the requests of one conversation, and charges them to the meter."""

    def __init__(
        self,
        model: Model,
        meter: Meter,
        emit: Emit,
        sleep: Callable[[float], object],
        under_test: UnderTest | None = None,
    ) -> None:
        self._model = model
        self._meter = meter
        self._emit = emit
        self._sleep = sleep
        self._price = find_price(model)
        self._estimate = InputEstimate()
        self._under_test = under_test
        self._reply_limit = under_test.reply_limit if under_test else meter.budget.reply_tokens
        self.dialect = Dialect.NATIVE
        self.writes_calls = False
        """Whether a call had to be picked out of a reply's text."""

    def ask(self, history: MessageHistory, tools: list[ToolDefinition]) -> ModelResponse:
        """Return the model's next reply, retrying where that may help.

        Raises `BudgetSpent` at a limit. If requests were already failing by then, raises
        `ModelError`, since that is the real trouble.
        """
        if self._price is None and self._meter.mark_unpriced():
            text = (
                f"{self._model.model_name} has no known price, so --max-cost does not apply. "
                f"The run is bounded by --max-tokens ({self._meter.budget.max_tokens:,})."
            )
            self._emit("note", text=text)
        failures: list[RequestFailure] = []
        shrinks = 0
        while True:
            try:
                outcome = self._attempt(history, tools)
            except BudgetSpent:
                if failures:
                    raise self._error(failures[-1], "the budget ran out meanwhile") from None
                raise
            if isinstance(outcome, ModelResponse):
                return outcome if self._under_test else self._with_calls_from_text(outcome, tools)
            if self._is_about_the_dialect(outcome) and self.fall_back(self._cause(outcome)):
                continue
            if shrinks < MAX_SHRINKS and self._shrink(outcome, history):
                shrinks += 1
                self._emit("retry", cause=self._cause(outcome), wait=0)
                continue
            if outcome is EMPTY_REPLY and outcome not in failures and not self._under_test:
                history.add_user("Your reply was empty. Go on, with a tool call.")
            failures.append(outcome)
            of_this_kind = [failure for failure in failures if failure.kind == outcome.kind]
            self._back_off(outcome, len(of_this_kind))

    def fall_back(self, why: str) -> bool:
        """Switch to the next way of offering tools, and return whether there was one. Only local
        and custom servers are switched, since a provider's own tool calls are taken to work."""
        dialects = list(Dialect)
        if self._under_test or self._model.system not in _LOCAL or self.dialect is dialects[-1]:
            return False
        self.dialect = dialects[dialects.index(self.dialect) + 1]
        self._emit("note", text=f"{why}. Going on with {self.dialect.value}.")
        return True

    def report_spend(self) -> None:
        """Emit the run's totals so far."""
        meter = self._meter
        self._emit(
            "spend",
            steps=meter.steps,
            input_tokens=meter.input_tokens,
            output_tokens=meter.output_tokens,
            cost=meter.cost,
        )

    def _attempt(
        self, history: MessageHistory, tools: list[ToolDefinition]
    ) -> ModelResponse | RequestFailure:
        """Send one request, and return the reply or why there is none. Raises BudgetSpent."""
        if self._under_test:
            self._under_test.before_request()
        counted = count_tokens(history.messages, tools)
        quote = self._price.quote if self._price else RequestEstimate
        with self._meter.reserve(quote(self._estimate.of(counted), self._reply_limit)) as allowed:
            seconds = max(min(self._meter.budget.request_seconds, self._meter.seconds_left), 0)
            settings = ModelSettings(max_tokens=allowed, timeout=seconds, max_retries=0, cache=True)
            if self._under_test and self._under_test.temperature is not None:
                settings["temperature"] = self._under_test.temperature
            is_native = self.dialect is Dialect.NATIVE
            if self.dialect is Dialect.SCHEMA:
                settings["extra_body"] = {"response_format": response_format(tools)}
            native_tools = tools if is_native else []
            request = model_request(
                self._model,
                list(history.messages) if is_native else in_plain_messages(history.messages, tools),
                model_settings=settings,
                model_request_parameters=ModelRequestParameters(function_tools=native_tools),
                instrument=False,
            )
            started = time.monotonic()
            try:
                # The HTTP timeout restarts with each byte, so it can't stop a trickle. This can.
                reply = wait_for(request, seconds)
            except Exception as error:  # on a garbled body, the SDKs can raise anything
                if seconds < self._meter.slowest_step * HANG_FACTOR:
                    # Even a healthy reply needed longer. If the run's time is now up, this raises
                    # BudgetSpent, so that the server is not blamed.
                    self._meter.check_time()
                return explain(error, self._model)
            self._charge(reply, counted, allowed)
            # A reply that was stopped may hold half a tool call, so none of it is used.
            failure = explain_stop(reply, self._model)
            if failure is None and self._is_answer(reply, allowed):
                self._meter.count_step(time.monotonic() - started)
                return reply
        self.report_spend()
        return failure or EMPTY_REPLY

    def _with_calls_from_text(
        self, reply: ModelResponse, tools: list[ToolDefinition]
    ) -> ModelResponse:
        """Return the reply with any calls that the model wrote as text turned into real ones."""
        understood = with_written_calls(reply, tools)
        self.writes_calls |= understood is not reply
        return understood

    def _is_about_the_dialect(self, failure: RequestFailure) -> bool:
        """Return True if the server rejected the present way of offering tools."""
        return failure.no_tools if self.dialect is Dialect.NATIVE else failure.no_schema

    def _is_answer(self, reply: ModelResponse, allowed: int) -> bool:
        """Return False for a reply that should be asked for again. `allowed` is the limit on tokens
        that it was sent with."""
        cut_off = reply.finish_reason == "length"
        if not self._under_test:
            return cut_off or not is_blank(reply)
        if cut_off and allowed < self._reply_limit:  # the budget's doing, and not the model's
            meter = self._meter
            left = meter.budget.max_tokens - meter.input_tokens - meter.output_tokens
            limit: Limit = "tokens" if meter.cost is None or left < self._reply_limit else "cost"
            raise BudgetSpent(limit, f"what was left cut a reply off at {allowed:,} tokens")
        return reply.finish_reason != "error"

    def _charge(self, reply: ModelResponse, counted: int, allowed: int) -> None:
        """Charge a reply to the meter. Where the server gives no token counts, they are
        estimated."""
        usage = reply.usage
        if usage.input_tokens > 0:
            self._estimate.correct(counted, usage.input_tokens)
        if usage.input_tokens <= 0 or usage.output_tokens <= 0:
            usage = RequestUsage(
                input_tokens=self._estimate.of(counted),
                output_tokens=max(usage.output_tokens, min(count_tokens([reply]), allowed)),
            )
        cost = self._price.of(usage) if self._price else 0.0
        self._meter.charge(usage.input_tokens, usage.output_tokens, cost)

    def _shrink(self, failure: RequestFailure, history: MessageHistory) -> bool:
        """Make a request that was too large smaller, if there is a way."""
        if failure.reply_limit and self._reply_limit > LOWEST_REPLY_LIMIT:
            self._reply_limit //= 2
            return True
        return failure.overflow and not self._under_test and history.elide_old_results()

    def _back_off(self, failure: RequestFailure, attempts: int) -> None:
        """Wait before the next attempt, or raise ModelError if there is to be none."""
        if attempts >= MAX_ATTEMPTS[failure.kind]:
            raise self._error(failure, f"after {attempts} attempts" if attempts > 1 else "")
        wait = 2.0 ** (attempts - 1) if failure.retry_after is None else failure.retry_after
        if wait > MAX_RETRY_AFTER:
            raise self._error(failure, f"it asks for a wait of {wait:.0f} s")
        if wait >= self._meter.seconds_left:
            raise self._error(failure, "no time is left to try again")
        self._emit("retry", cause=self._cause(failure), wait=wait)
        self._sleep(wait)

    def _cause(self, failure: RequestFailure) -> str:
        return f"{describe_model(self._model)} {failure.cause.rstrip('.')}"

    def _error(self, failure: RequestFailure, remark: str) -> ModelError:
        """Return the error that ends the run. `remark` says why there are no more attempts."""
        cause = self._cause(failure) + (f" ({remark})." if remark else ".")
        if failure.refused:  # about this one task, so a benchmark goes on to the next
            return UnusableReplies(cause, failure.next_step)
        return ModelError(cause, failure.next_step)
