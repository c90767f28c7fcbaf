"""A word problem with each of the four distractors."""

from astray.task.draw import Draw
from astray.task.gsm8k import people, pronouns
from astray.task.gsm8k.numbers import Unused
from astray.task.gsm8k.patterns import patterns_in
from astray.task.gsm8k.reasons import NO_PLACE, NO_SENTENCE, Ineligible
from astray.task.gsm8k.sentences import later_places, split
from astray.task.names import PAPER_RELATIVES
from astray.task.words import WordProblem


def word_twins(
    question: str, solution: str, answer: float, *, seed: int, index: int
) -> dict[str, WordProblem]:
    """Return four twins of a word problem. Whether it raises `Ineligible` does not depend on the seed or the index."""
    original = split(question)
    name = people.person_in(original)
    sentences = pronouns.resolved(original, name)
    people.check_asked_alone(sentences, name)
    patterns = list(patterns_in(sentences, name, Unused(question, solution, answer)))
    if not patterns:
        raise Ineligible(NO_SENTENCE)
    places = later_places(sentences, name)
    if not places:
        raise Ineligible(NO_PLACE)

    draw = Draw(seed, index, "gsm8k")
    # Naming the person once keeps the overlap cue equally strong across problems.
    patterns = [pattern for pattern in patterns if pattern.mentions == 1] or patterns
    pattern = draw.choice([pattern for pattern in patterns if pattern.near] or patterns)
    numbers, place = pattern.numbers(draw), draw.choice(places)
    stranger = draw.choice(people.strangers(name, question))
    free = people.relatives(question)
    turn = draw.rotated(PAPER_RELATIVES)[0]
    relative = turn if turn in free else draw.choice(free)
    *context, asked = sentences

    def twin(who: str, at: int, *, negated: bool = False) -> WordProblem:
        said = (*context[:at], pattern.said(who, numbers, negated=negated), *context[at:])
        return WordProblem(said, asked, answer, at, tuple(number.replace(",", "") for number in numbers))

    return {
        "base": twin(stranger, place),
        "overlap": twin(f"{name}'s {relative}", place),
        "position": twin(stranger, 0),
        "negative": twin(stranger, place, negated=True),
    }
