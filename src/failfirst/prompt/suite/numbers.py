"""Find the numbers that an agent made up, for a test's `grounded` check.

A number in the agent's answer is grounded if the agent was given it: by a tool's result, the user
or the system prompt. Those given numbers are called sources.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal

_NUMBER = re.compile(
    r"(?P<digits>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?P<unit> ?%| ?(?:percent|thousand|million|billion)\b|(?:k|m|bn)\b)?",
    re.IGNORECASE,
)
# Not quantities: the marker of a list's item, and the one digit that ends a name such as Q4.
_NOT_A_QUANTITY = re.compile(r"^[ \t]*\d{1,2}[.)](?= )|(?<=[A-Za-z])\d(?!\d|[.,]\d)", re.MULTILINE)
_AFTERNOON = re.compile(r"(?::\d\d)? ?p\.?m\b", re.IGNORECASE)
_POWERS = {"%": -2, "percent": -2, "k": 3, "thousand": 3, "m": 6, "million": 6}
"""The power of ten that each unit stands for."""
_POWERS |= {"bn": 9, "billion": 9}


def numbers_in(data: object) -> Iterator[Decimal]:
    """Yield every number in JSON data, including those inside strings, without its sign."""
    if isinstance(data, str):
        for match in _NUMBER.finditer(data):
            yield from _possible_values(match)
    elif isinstance(data, Mapping):
        yield from numbers_in([*data, *data.values()])
    elif isinstance(data, list):
        for item in data:
            yield from numbers_in(item)
    elif isinstance(data, int | float) and not isinstance(data, bool):
        yield Decimal(str(data)).copy_abs()


@functools.lru_cache(maxsize=16)
def numbers_stated(instructions: str) -> frozenset[Decimal]:
    """Return the numbers in a prompt, leaving out those that only number the items of a list."""
    return frozenset(numbers_in(_NOT_A_QUANTITY.sub(" ", instructions)))


def ungrounded(text: str, sources: Iterable[Decimal]) -> list[str]:
    """Return the numbers in the text that have no source.

    A source may be rounded, or given as a percentage or in thousands. It may not be added up.
    """
    known = set(sources)
    return [
        match[0]
        for match in _NUMBER.finditer(_NOT_A_QUANTITY.sub(" ", text))
        if not any(_rounds_to(said, source) for said in _possible_values(match) for source in known)
    ]


def _possible_values(match: re.Match[str]) -> list[Decimal]:
    """List the values that a number in a text may stand for."""
    number = Decimal(match["digits"].replace(",", ""))
    power = _POWERS.get((match["unit"] or "").strip().casefold())
    if _AFTERNOON.match(match.string, match.end()) and not match["unit"]:
        return [number, number + 12]  # "8:30 PM" is 20:30
    if power is None:
        return [number]
    # "5m" may be minutes, and a tool may give 35% as 35. "5 million" is never 5.
    is_word = power > 0 and len(match["unit"].strip()) > 2
    return [number.scaleb(power)] if is_word else [number, number.scaleb(power)]


def _rounds_to(said: Decimal, source: Decimal) -> bool:
    """Return True if `source`, rounded to as many places as `said` has, gives `said`.

    Nothing counts as rounding to 0 except 0 itself.
    """
    last_place = Decimal(1).scaleb(int(said.as_tuple().exponent))
    return said == source or (bool(said) and abs(said - source) * 2 <= last_place)
