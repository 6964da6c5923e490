"""Extra requirements for a test that a model wrote. The messages are sent back to that model.

A variant is a test that changes one thing in another test, which it names in `varies`. The kinds
`inv` and `paraphrase` reword the user's messages, `dir` changes a fact so that the outcome changes,
and `metamorphic` changes what a tool returns. Hidden tests are kept from the model that revises the
prompt, so no visible test may give one away.

`writer.py` calls this for each test that the model submits. The test that a variant changes is its
base. Mocks are the canned answers of the agent's tools. A clause is one requirement of the spec
(the file that says what the agent must do), which a test cites by its id.
"""

from collections.abc import Iterator, Mapping, Sequence

from failfirst.prompt.suite.model import Kind, PromptTest, Suite
from failfirst.prompt.suite.phrases import says
from failfirst.prompt.vetting.clashes import needed_tools, plain_words

# `inv` is short for invariance test, and `dir` for directional test.
REWORDINGS = ("inv", "paraphrase")
_VARIANTS = (*REWORDINGS, "dir", "metamorphic")


def unmet_requirements(
    test: PromptTest,
    kinds: Sequence[Kind],
    accepted: Mapping[str, PromptTest],
    frame: Suite,
    spec_text: str,
) -> Iterator[str]:
    """Yield a sentence for each requirement that the test does not meet.

    `kinds` are the kinds that were asked for, `accepted` holds the suite's tests so far by id, and
    `frame` has the suite's tools and shared mocks.
    """
    if test.kind not in kinds:
        yield f"Its `kind` must be one of {', '.join(kinds)}."
    if not test.cites:
        yield "It cites no clause of the spec."
    if test.reruns or test.min_pass_rate:
        yield "`reruns` and `min_pass_rate` are the spec's to set."
    if test.skip_rules:
        yield "Every rule applies, so it may not have `skip_rules`."
    if test.simulated_user and test.simulated_user.played_by == "model":
        yield "Its simulated user must be played by rules."
    if test.kind in _VARIANTS and not test.varies:
        yield "It must name, as `varies`, the test that it is a variant of."
    needed = {tool for expect in test.expectations for tool in needed_tools(expect)}
    known = needed & {tool.name for tool in frame.tools}
    for tool in sorted(known - {frame.contract.tool, *test.mocks, *frame.mocks}):
        yield f"It expects a call of `{tool}`, which has no mock."
    if base := accepted.get(test.varies or ""):
        yield from _problems_as_variant(test, base)
    yield from _problems_as_duplicate(test, accepted)
    # The model that revises the prompt reads the spec, so these words would not be hidden from it.
    if test.kind == "paraphrase" and says(spec_text, test.user[0].say):
        yield "Its words are in the spec. Write others."


def user_words(test: PromptTest) -> list[str]:
    """Return each of the user's messages in a plain form, for comparing two tests."""
    return [plain_words(turn.say) for turn in test.user]


def _problems_as_variant(test: PromptTest, base: PromptTest) -> Iterator[str]:
    """Yield what is wrong with `test` as a variant of `base`."""
    if base.hidden and not test.hidden:
        yield f"It varies `{base.id}`, which is hidden."
    if test.kind in REWORDINGS and user_words(test) == user_words(base):
        yield f"It must reword `{base.id}`."
    if test.kind == "metamorphic" and test.mocks == base.mocks:
        yield f"It must change what a tool returns in `{base.id}`."


def _problems_as_duplicate(test: PromptTest, accepted: Mapping[str, PromptTest]) -> Iterator[str]:
    """Yield a reason if the test repeats an accepted one, or would give a hidden one away."""
    words = user_words(test)
    alike = [other for other in accepted.values() if user_words(other) == words]
    for other in alike:
        if other.hidden != test.hidden:
            # A hidden test may reuse a visible test's words with other mocks. But a visible
            # test must not reveal words that only hidden tests have.
            is_exposed = other.hidden and all(each.hidden for each in alike)
            if other.mocks == test.mocks or is_exposed or test.kind == "paraphrase":
                yield "A hidden test and a visible one would be alike. Write other words."
                return
        elif (other.mocks, other.expectations) == (test.mocks, test.expectations):
            yield f"It repeats `{other.id}`."
            return
