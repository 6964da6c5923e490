"""What a model charges, from the table that ships with genai-prices."""

import re
from dataclasses import dataclass

from genai_prices import calc_price
from pydantic_ai.models import Model
from pydantic_ai.usage import RequestUsage

from failfirst.agents.budget import RequestEstimate
from failfirst.agents.model import CUSTOM_PROVIDER

_ONE_TOKEN = RequestUsage(input_tokens=1)


@dataclass(frozen=True)
class Price:
    """A model's entry in the table."""

    model: str
    provider: str

    def of(self, usage: RequestUsage) -> float:
        """Return the dollars that a request with this usage cost."""
        try:
            return float(calc_price(usage, self.model, provider_id=self.provider).total_price)
        except ValueError:  # details that don't add up, such as more cached tokens than input
            return self.quote(usage.input_tokens, usage.output_tokens).cost

    def quote(self, input_tokens: int, output_tokens: int) -> RequestEstimate:
        """Return the most that a request can cost: when none of its input is read from the
        provider's cache, and all of it is written there."""
        usages = (
            RequestUsage(
                input_tokens=input_tokens, cache_write_tokens=written, output_tokens=output_tokens
            )
            for written in (0, input_tokens)
        )
        prices = [calc_price(usage, self.model, provider_id=self.provider) for usage in usages]
        worst = max(prices, key=lambda price: price.total_price)
        per_token = float(worst.output_price) / output_tokens
        return RequestEstimate(input_tokens, output_tokens, float(worst.input_price), per_token)


def find_price(model: Model) -> Price | None:
    """Return the model's price at its own endpoint, or else its vendor's price for exactly that
    name. None if the table has neither."""
    name, url = model.model_name, model.base_url
    if url is not None:
        try:
            return Price(name, calc_price(_ONE_TOKEN, name, provider_api_url=url).provider.id)
        except LookupError:
            pass
    for provider in (model.system, None):
        try:
            found = calc_price(_ONE_TOKEN, name, provider_id=provider)
        except LookupError:
            continue
        # The table matches loosely: it takes Ollama's deepseek-r1:7b for DeepSeek's paid model.
        if re.fullmatch(rf"{re.escape(found.model.id)}(-latest|-[\d-]{{8,}})?", name):
            return Price(name, found.provider.id)
    return None


def listed_context(model: Model) -> int | None:
    """Return the model's context window as the table gives it. None if it is not listed, or if the
    model is behind --base-url, where the server decides it."""
    price = None if model.system == CUSTOM_PROVIDER else find_price(model)
    listed = price and calc_price(_ONE_TOKEN, price.model, provider_id=price.provider)
    return listed.model.context_window if listed else None
