"""Templates in which untrusted text is inert, visible and of a bounded size."""

import base64
import hashlib
import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from failfirst.runs import review_wording, wording

MAX_TEXT = 10_000
_UNUSUAL = re.compile("[^\t\n -~\u00a0\u3000]")
# Python calls these printable, but they draw nothing.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180d\u3164\uffa0\ufe00-\ufe0e]")
_FIRST_TAG = "\U000e0000"


def render(name: str, /, **values: object) -> str:
    return _environment().get_template(f"{name}.html").render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_finished,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "amount": wording.amount,
        "calls_compared": review_wording.calls_compared,
        "challenge_outcome": wording.challenge_outcome,
        "change": wording.change,
        "counted": wording.counted,
        "describe": review_wording.describe,
        "differences_heading": review_wording.differences_heading,
        "existing_tests_run": wording.existing_tests_run,
        "duration": _duration,
        "first_to_pin": review_wording.first_to_pin,
        "fitting": _fitting,
        "grouped": "{:,}".format,
        "interval": wording.interval,
        "rate": wording.rate,
        "ruling_outcome": wording.ruling_outcome,
        "strength_summary": wording.strength_summary,
        "share": "{:.2%}".format,
        "untested_caveat": review_wording.untested_caveat,
        "untested_line": review_wording.untested_line,
    }
    style = (files(__package__) / "templates" / "page.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    # Should escaping ever fail, nothing could run, load or be sent: only this one sheet is allowed.
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    environment.globals |= {"style": Markup(style), "policy": Markup(policy)}
    return environment


def visible(text: str, most: int = MAX_TEXT) -> str:
    """Characters that hide, or that reorder their neighbours, are spelled out."""
    text = text.replace("\r\n", "\n")
    rest = f" [and {len(text) - most:,} more characters]" if len(text) > most else ""
    return _UNUSUAL.sub(_spelled, text[:most]) + rest


def _spelled(match: re.Match[str]) -> str:
    character = match[0]
    is_seen = character.isprintable() and not _BLANK.match(character) and character < _FIRST_TAG
    return character if is_seen else f"\u2039U+{ord(character):04X}\u203a"


def _finished(value: object) -> object:
    """Every expression of every template passes through this, and is escaped afterwards."""
    return value if isinstance(value, Markup) else visible(str(value))


def _fitting(
    items: Sequence[object], draw: Callable[[object], Markup], room: int
) -> tuple[Markup, int]:
    """The first items, drawn until `room` characters are used, and how many are left out."""
    drawn: list[Markup] = []
    for item in items:
        if room <= 0:
            break
        drawn.append(draw(item))
        room -= len(drawn[-1])
    return Markup().join(drawn), len(items) - len(drawn)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
