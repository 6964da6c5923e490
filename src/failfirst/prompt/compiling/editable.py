"""Decides which sentences of the user's original prompt (the seed) `compile` may change.

A model could pass the tests while deleting instructions that no test covers. So it may change only
the sentences that are about a topic: the text of a rule, a clause of the spec or a test that the
seed fails. The topics are worked out before any revision, and the model has no say.

For example, if the seed fails a test about late refunds, sentences that mention refunds and
lateness become editable. The spec is the file that says what the agent must do, and a clause is one
of its requirements. A stem is a word without its ending, such as "cancel".
"""

import math
import re
from collections import Counter
from collections.abc import Iterable

from failfirst.prompt.compiling.dropping import dropped_sentences, sentences_of
from failfirst.prompt.rules.model import Rule
from failfirst.prompt.rules.sentences import quoted_sentences
from failfirst.prompt.running.samples import SampledTest
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.spec.clauses import list_clauses
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.checks import normalise_text

_MAX_SENTENCES_PER_TOPIC = 6
# A sentence matches a topic only if its score is at least this share of the best sentence's.
_SHARE_OF_BEST_SCORE = 0.5
# A reworded sentence may lose this many of the words that it should keep, or half if that is more.
_WORDS_FREELY_LOST = 2
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ions?|ing|ance|ed|ers?|ies|es|ly|s|e|y)$")
_DOUBLED_LETTER = re.compile(r"(\w)\1$")
# Common English, and the words that failfirst's own reports of a failure are made of.
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an the and or but if then of to in on at by for with from as is are was were be been it
        its this that these those there they them their you your i my me we do does did not no
        can cannot may must should will would has have had when what which who only any all each
        never always please so than agent user customer said say made call called forbidden extra
        wrong arguments expected decided gave turn times number true false go otherwise end""",
    )
)


def failure_topics(spec: Spec, sampled_tests: Iterable[SampledTest]) -> list[str]:
    """Return texts that say what the failed tests are about."""
    rules = {rule.id: rule for rule in spec.rules}
    clauses = {c.id: c.text for c in list_clauses(spec) if c.kind in ("policy", "branch")}
    topics = []
    for sampled in (sampled for sampled in sampled_tests if sampled.failed):
        test = sampled.test
        misses = list(dict.fromkeys(miss for sample in sampled.failing for miss in sample.misses))
        topics += [rule_topic(rules[miss.rule]) for miss in misses if miss.rule in rules]
        if unmet := [str(miss) for miss in misses if not miss.rule]:
            topics += [clauses[cite] for cite in test.cites if cite in clauses]
            about = "" if test.is_recorded else test.about
            topics.append(" ".join([about, test.user[-1].say, *unmet]))
    return list(dict.fromkeys(topics))


def rule_topic(rule: Rule) -> str:
    """Return the sentence that a rule quotes or, with none, its own words."""
    if rule.quote:
        return rule.quote
    # The names in a check say what it is about: `reservation.insurance`, for example.
    return " ".join([rule.id, rule.text, *rule.tool[:1], *rule.expressions.values()])


class EditableSentences:
    """The sentences of a seed that are about some topics, and how far each may be changed.

    A sentence that a topic quotes may be changed freely, or removed. Others are matched to a topic
    by shared words, which can be wrong. So they may be reworded, but must keep most of their other
    words.
    """

    def __init__(self, seed: PromptVersion, topics: Iterable[str]) -> None:
        self._seed = seed
        self._stems = {sentence: _stems(sentence) for sentence in sentences_of(seed)}
        self._to_keep: dict[str, set[str]] = {}
        """For each editable sentence, the stems of its words that are not about any topic."""
        counts = Counter(stem for stems in self._stems.values() for stem in stems)
        # A word that is all over the prompt says little about which sentence is meant.
        self._weights = {s: math.log(1 + len(self._stems) / count) for s, count in counts.items()}
        for topic in topics:
            quoted = quoted_sentences(topic, self._stems)
            for sentence in quoted or self._closest_sentences(topic):
                words = self._to_keep.get(sentence, self._stems[sentence])
                self._to_keep[sentence] = words - _stems(topic)

    @property
    def sentences(self) -> list[str]:
        """The sentences that may be changed, in the seed's order."""
        return [sentence for sentence in self._stems if sentence in self._to_keep]

    def lost_in(self, revision: PromptVersion) -> list[str]:
        """Return the seed's sentences that the revision drops or changes further than it may."""
        added = [sentence for sentence in sentences_of(revision) if sentence not in self._stems]
        new_words = _stems(" ".join(added))
        dropped = dropped_sentences(self._seed, revision)
        return [sentence for sentence in dropped if not self._is_reworded(sentence, new_words)]

    def _is_reworded(self, sentence: str, new_words: set[str]) -> bool:
        """Return True if the sentence is editable, and enough of its words are in the new text."""
        if sentence not in self._to_keep:
            return False
        wanted = self._to_keep[sentence]
        return len(wanted - new_words) <= max(_WORDS_FREELY_LOST, len(wanted) // 2)

    def _closest_sentences(self, topic: str) -> list[str]:
        """Return the few sentences that share the most uncommon words with the topic."""
        wanted = _stems(topic)
        scores = {}
        for sentence, own in self._stems.items():
            shared = own & wanted
            # One word in common is chance, unless it is a large part of the sentence.
            if len(shared) >= 2 or (shared and len(own) <= 3):
                # A long sentence shares more words with anything.
                scores[sentence] = math.fsum(self._weights[s] for s in shared) / len(own) ** 0.25
        ranked = sorted(scores, key=lambda sentence: -scores[sentence])[:_MAX_SENTENCES_PER_TOPIC]
        return [each for each in ranked if scores[each] >= _SHARE_OF_BEST_SCORE * scores[ranked[0]]]


def _stems(text: str) -> set[str]:
    """Return the words that carry meaning, cut so that "cancelled" matches "cancellation"."""
    words = set(re.findall(r"[^\W_]+", normalise_text(text))) - _STOP_WORDS
    return {_DOUBLED_LETTER.sub(r"\1", _ENDING.sub("", word)) for word in words}
