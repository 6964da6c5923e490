"""Telling from a bug report's words whether a result is wanted or merely observed.

That is a clause's stance. "It should return 3" is EXPECTED, and "it returns 4" is ACTUAL. The
stance is found by regular expressions for cue words. A missed cue only means that no test is
written, while a misread one makes a wrong test, so the lists of cues are kept narrow.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto


class Stance(Enum):
    """How the reporter regards a result.

    EXPECTED: they want it ("should return 3"). ACTUAL: they saw it happen ("returns 4"). FINE: they
    say that it is correct ("this works"). NONE: the words give no cue.
    """

    NONE = auto()
    EXPECTED = auto()
    ACTUAL = auto()
    FINE = auto()
    """Also the stance toward a workaround for the bug."""

    @property
    def is_wanted(self) -> bool:
        return self is Stance.EXPECTED


def _cue(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that ignores case."""
    return re.compile(pattern, re.IGNORECASE)


_FOREIGN_EXPECTED = (
    r"\b(erwart\w+|sollte\w*|müsste|attendue?s?|devrait|esperad[oa]s?|esperaba|debería|deberia"
    r"|deveria|esperava|attes[oa]|dovrebbe|verwacht\w*|oczekiwan\w+|powin\w+|ожида\w+|долж\w+"
    r"|очікуван\w+|beklenen|förvänta\w+|mong đợi|seharusnya|diharapkan)\b"
    r"|期望|预期|預期|期待|应该|應該|应当|应返回|应为|べき|はず|想定|예상|기대"
)
_FOREIGN_ACTUAL = (
    r"\b(tatsächlich\w*|stattdessen|liefert|wirft|fehler\w*|obtenue?s?|actuel\w*|erreur"
    r"|obtenid[oa]|obtid[oa]|falla|falha|erro|errore|ottenuto|werkelijk\w*|otrzyman\w+|błąd"
    r"|фактическ\w+|получ\w+|ошибк\w+|падает|gerçekleşen|hata\w*)\b"
    r"|实际|實際|报错|错误|崩溃|実際|エラー|실제|오류"
)
_FOREIGN_NEGATION = _cue(
    r"\b(nicht|kein\w*|ohne|ne|pas|aucune?|sans|no|sin|não|sem|non|senza|niet|geen|nie|не|без|inte"
    r"|tidak|không)\b|不|没|無|无|ない|なく|ません|않|없"
)
FOREIGN_EXPECTED = _cue(_FOREIGN_EXPECTED)
_NEGATED_EXPECTATION = _cue(
    r"\b(should|must|ought|supposed|expect(ed|ing)?|would)\b.{0,25}\b(not|never|no|without)\b"
    r"|\b(should|must|would)n.?t\b|\bunexpected|\bno longer\b"
    r"|(\bnot|n.t) (\w+ ){0,2}(expect|supposed|want|work|correct|right|fine|proper)"
)
_FINE = _cue(
    r"\bas (I )?(expected|intended|documented|it should|one would expect|I.d expect)"
    r"|\b(is|that.s|are) (all )?(correct|fine|ok|right|good|expected)\b(?! (to|result|out|value))"
    r"|\b(correctly|properly|rightly)\b|\bwork.?around"
    r"|\bworks\b(?!.{0,30}\b(in|on|with) (\w+ )?v?\d+\.\d)"
    r"|\b(with|after) (this|the|my) (patch|fix|change|pr)\b|^\W*(ok|fine|correct|good)\W*$"
    r"|\b(korrekt|zu recht|wie erwartet|correctement|correctamente|corretamente|правильно)\b"
    r"|正确地|正常"
)
_EXPECTED = _cue(
    r"\b(should|ought to|supposed to|must|expect(s|ed|ing|ation)?)\b"
    # Without these, the exception in "it would be helpful to raise ValueError" reads as the bug.
    r"|\b(would|.d) (like|want|prefer)\b"
    r"|\b(would|might|could) be (\w+ ){0,2}(better|nicer?|convenient|useful|helpful)\b"
)
# "When should I expect an empty list?" asks, and does not wish.
_ONLY_ASKS = _cue(r"\b(how|why|when|where|whether) (should|would|do|can|to) (I|we|one|expect)\b")
_ACTUAL = _cue(
    r"\b(actual(ly)?|observed|current(ly)?|now|got|gets?|getting|gives?|returns?|prints?|outputs?"
    r"|produces?|yields?|raises?|raised|throws?|thrown|fails?|failing|crash\w*|errors?|wrong(ly)?"
    r"|incorrect(ly)?|results? in|happened|happens|breaks|broken|bug|causes?|leads to)\b|"
    + _FOREIGN_ACTUAL
)
_WANTS_AN_ERROR = _cue(
    r"\b(better|clearer|clear|helpful|informative|meaningful|descriptive|friendly|friendlier|nicer"
    r"|proper|explicit|useful|specific) (\w+ )?(error|exception|message)"
    r"|\b(misleading|confusing|cryptic|unhelpful|unclear|obscure|uninformative|wrong|incorrect|bad)"
    r" (\w+ )?(error|exception)\b"
    r"|\b(error|exception) (message|text) (\w+ ){0,3}(should|could|needs)"
    r"|\b(message|error) (is|was) (\w+ )?(misleading|confusing|cryptic|unhelpful|unclear|wrong)"
    r"|\bexpect\w* (an?|the|its|some)\b.{0,30}\b(error|exception)\b"
    r"|\b(own|custom|different|another|domain) (\w+ )?exception"
    r"|\bimprove (\w+ ){0,2}(error|exception|message)"
    r"|\b(should|must|ought to|expected to|expect it to) (\w+ly |instead |either |also )?"
    r"(raise|throw|fail|error|complain|be (rejected|raised|thrown|disallowed|forbidden))"
)
# The stance of what follows these is the opposite of what came before.
_REVERSAL = (
    r"instead of|rather than|and not|not(?= [\ue000\d'\"])"
    r"|statt|au lieu de|en lugar de|вместо|而不是"
)
_CLAUSE_BREAK = _cue(
    r"(?<=[.!?;])\s+|[。！？；，]|,\s+|\s+[-–—]+\s+|\s(?=\((?:expected|should|not|instead))"  # noqa: RUF001
    rf"|\s(?=(?:but|however|whereas|while|though|although|yet|aber|mais|pero|mas|{_REVERSAL})\b)"
    r"|\s(?=(?:and )?(?:got|actual|expected)\b:? [\ue000\d'\"\[({-])"
)
_REVERSES = _cue(rf"\W*({_REVERSAL})")


@dataclass(frozen=True)
class Clause:
    """Part of a sentence, with its stance. `sentence` numbers that sentence in its paragraph."""

    text: str
    stance: Stance
    sentence: int


def stance_of(text: str) -> Stance:
    """Return the stance that the text's own words show."""
    # "x must be positive" in an exception's message is not the reporter's wish.
    text = re.sub(r"(?<=Error): .*|(?<=Exception): .*", "", text)
    if FOREIGN_EXPECTED.search(text) and not _FINE.search(text):
        return Stance.ACTUAL if _FOREIGN_NEGATION.search(text) else Stance.EXPECTED
    if _ONLY_ASKS.search(text):
        return Stance.NONE
    if _NEGATED_EXPECTATION.search(text):
        return Stance.ACTUAL
    if _FINE.search(text) and not re.search(r"(?i)\b(should|must|ought)\b(?<!as it should)", text):
        return Stance.FINE
    if _EXPECTED.search(text):
        return Stance.EXPECTED
    return Stance.ACTUAL if _ACTUAL.search(text) else Stance.NONE


def clauses(text: str, section: Stance = Stance.NONE) -> list[Clause]:
    """Split text into clauses, each with its stance. `section` is the stance of the heading above:
    under "Expected", even "returns 3" says what is wanted."""
    found: list[Clause] = []
    sentence = 0
    for part in _split_into_clauses(text):
        stance, reverses = stance_of(part), bool(_REVERSES.match(part))
        before = found[-1] if found and found[-1].sentence == sentence else None
        if reverses and before:
            stance = Stance.ACTUAL if before.stance.is_wanted else Stance.EXPECTED
        elif section is Stance.EXPECTED and stance in (Stance.NONE, Stance.ACTUAL):
            stance = Stance.ACTUAL if _DESCRIBES_THE_PRESENT.search(part) else Stance.EXPECTED
        elif stance is Stance.NONE:
            stance = section
        found.append(Clause(part, stance, sentence))
        if part.rstrip(")\"'").endswith((".", "!", "?")):
            sentence += 1
    return found


_DESCRIBES_THE_PRESENT = _cue(
    r"\b(no|not|never|without|but|instead|however|actual\w*|current\w*|now|got|today)\b|n.t\b|"
    + _FOREIGN_NEGATION.pattern
)


def wants_an_error(text: str) -> bool:
    """Whether the reporter asks for a better error, and so not for the call to succeed."""
    return _WANTS_AN_ERROR.search(text) is not None


def calls_it_a_crash(title: str) -> bool:
    """Return True if the title complains of a crash, and not that an error is missing."""
    crash = (
        r"\b(crash|fail(s|ure|ing)\b(?! to (raise|reject|detect|validate))|unexpected|cannot|can.t)"
    )
    asks_for_an_error = re.search(r"(?i)should|silent|not rais", title)
    return bool(re.search(crash, title, re.I)) and not asks_for_an_error


def corrects_earlier_text(text: str) -> bool:
    """Whether the reporter corrects something said above."""
    return re.search(r"(?i)\b(I meant|correction|scratch that|my mistake)\b", text) is not None


def is_english(text: str) -> bool:
    """Return True if the text has a common English word."""
    return re.search(r"(?i)\b(the|is|it|this|with|when|that|of|and|to|for)\b", text) is not None


def _split_into_clauses(text: str) -> list[str]:
    """Split at punctuation and at words like "but", except inside brackets or quotation marks."""
    masked = re.sub(r'"[^"]{0,200}"|(?<!\w)\'[^\']{0,200}\'(?!\w)', lambda m: "x" * len(m[0]), text)
    for _ in range(4):  # each pass masks one more level of nested brackets
        masked = re.sub(
            r"\((?!expected|should|not|instead)[^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}",
            lambda m: "x" * len(m[0]),
            masked,
        )
    parts, start = [], 0
    for gap in _CLAUSE_BREAK.finditer(masked):
        parts.append(text[start : gap.start()] + ("." if gap[0] in "。！？" else ""))  # noqa: RUF001
        start = gap.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]
