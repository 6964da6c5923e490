"""Fills in the HTML templates, so that untrusted text is escaped, visible and not too long."""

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
# Any character but a tab, a newline, printable ASCII and two common kinds of space.
_UNUSUAL = re.compile("[^\t\n -~\u00a0\u3000]")
# Python calls these printable, but they draw nothing.
_DRAWS_NOTHING = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180d\u3164\uffa0\ufe00-\ufe0e]"
)
_FIRST_TAG_CHARACTER = "\U000e0000"  # later characters are invisible or private


def render(name: str, /, **values: object) -> str:
    """Return the template `templates/NAME.html`, filled in with the values."""
    return _environment().get_template(f"{name}.html").render(values)


@cache
def _environment() -> jinja2.Environment:
    """Set Jinja up, with the filters and the style sheet that the templates use."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_make_visible,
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
    # The policy allows only this style sheet, so that nothing runs or loads even if escaping fails.
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    environment.globals |= {"style": Markup(style), "policy": Markup(policy)}
    return environment


def visible(text: str, max_length: int = MAX_TEXT) -> str:
    """Shorten a text, and spell out each character that is invisible or reorders others."""
    text = text.replace("\r\n", "\n")
    rest = f" [and {len(text) - max_length:,} more characters]" if len(text) > max_length else ""
    return _UNUSUAL.sub(_spell_out_if_hidden, text[:max_length]) + rest


def _spell_out_if_hidden(match: re.Match[str]) -> str:
    """Return the matched character if it can be seen, and otherwise its code point."""
    character = match[0]
    is_seen = (
        character.isprintable()
        and not _DRAWS_NOTHING.match(character)
        and character < _FIRST_TAG_CHARACTER
    )
    return character if is_seen else f"\u2039U+{ord(character):04X}\u203a"


def _make_visible(value: object) -> object:
    """Apply `visible` to the value of a template's expression. Jinja escapes it afterwards."""
    return value if isinstance(value, Markup) else visible(str(value))


def _fitting(
    items: Sequence[object], draw: Callable[[object], Markup], room: int
) -> tuple[Markup, int]:
    """Draw items until about `room` characters are used. Returns the HTML and how many are left."""
    drawn: list[Markup] = []
    for item in items:
        if room <= 0:
            break
        drawn.append(draw(item))
        room -= len(drawn[-1])
    return Markup().join(drawn), len(items) - len(drawn)


def _duration(seconds: float) -> str:
    """Format a time in seconds, minutes or hours, whichever reads best."""
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
