"""These are the worked examples for word problems. They were written for astray, and are not GSM8K's or the paper's."""

from typing import NamedTuple

from astray.task.english import PAPER_RELATIVES
from astray.task.problem import WordProblem


class _Example(NamedTuple):
    person: str
    sentences: tuple[str, ...]
    question: str
    steps: tuple[str, ...]
    answer: int
    stranger: str
    said: str
    denied: str
    number: str


# Two of each solution length, from one step to four.
_POOL = (
    _Example(
        "Hilda",
        ("Hilda fills 6 trays with seedlings.", "Hilda puts 8 seedlings in each tray."),
        "How many seedlings does Hilda use?",
        ("Hilda uses 6 * 8 = 48 seedlings.",),
        48, "Tariq", "fills 19 trays with seedlings", "doesn't fill 19 trays with seedlings", "19",
    ),
    _Example(
        "Kenji",
        ("Kenji had 90 stamps.", "Kenji used 27 stamps on invitations."),
        "How many stamps does Kenji have left?",
        ("Kenji has 90 - 27 = 63 stamps left.",),
        63, "Freya", "had 74 stamps", "didn't have 74 stamps", "74",
    ),
    _Example(
        "Omar",
        ("Omar rents a canoe for 3 hours.", "Omar pays $9 an hour.", "Omar also pays $5 for a map."),
        "How many dollars does Omar spend?",
        ("The canoe costs Omar 3 * 9 = 27 dollars.", "Omar spends 27 + 5 = 32 dollars."),
        32, "Wanda", "pays $13 an hour", "doesn't pay $13 an hour", "13",
    ),
    _Example(
        "Priya",
        ("Priya picks 26 plums.", "Later Priya picks 18 more plums.", "Priya packs 4 plums in every jar."),
        "How many jars does Priya fill?",
        ("Priya picks 26 + 18 = 44 plums.", "Priya fills 44 / 4 = 11 jars."),
        11, "Edgar", "picks 37 plums", "doesn't pick 37 plums", "37",
    ),
    _Example(
        "Bruno",
        (
            "Bruno has 200 tiles.",
            "Bruno lays 7 rows of 12 tiles in the kitchen.",
            "Bruno lays 45 tiles in the hall.",
        ),
        "How many tiles does Bruno have left?",
        (
            "Bruno lays 7 * 12 = 84 tiles in the kitchen.",
            "Bruno lays 84 + 45 = 129 tiles in all.",
            "Bruno has 200 - 129 = 71 tiles left.",
        ),
        71, "Nadia", "has 230 tiles", "doesn't have 230 tiles", "230",
    ),
    _Example(
        "Yara",
        (
            "Yara rehearses for 40 minutes on Monday.",
            "On Tuesday Yara rehearses twice as long as on Monday.",
            "On Friday Yara rehearses 15 minutes less than on Tuesday.",
        ),
        "How many minutes does Yara rehearse on the three days?",
        (
            "On Tuesday Yara rehearses 2 * 40 = 80 minutes.",
            "On Friday Yara rehearses 80 - 15 = 65 minutes.",
            "In all Yara rehearses 40 + 80 + 65 = 185 minutes.",
        ),
        185, "Hugo", "rehearses for 47 minutes on Monday", "doesn't rehearse for 47 minutes on Monday", "47",
    ),
    _Example(
        "Dmitri",
        (
            "Dmitri sells 5 large kites for $14 each.",
            "Dmitri sells 8 small kites for $6 each.",
            "Dmitri spends $35 on materials.",
        ),
        "What is Dmitri's profit in dollars?",
        (
            "The large kites bring Dmitri 5 * 14 = 70 dollars.",
            "The small kites bring Dmitri 8 * 6 = 48 dollars.",
            "Dmitri takes in 70 + 48 = 118 dollars.",
            "Dmitri's profit is 118 - 35 = 83 dollars.",
        ),
        83, "Imani", "spends $53 on materials", "doesn't spend $53 on materials", "53",
    ),
    _Example(
        "Zelda",
        (
            "Zelda buys 4 reels of ribbon.",
            "Each reel holds 30 meters.",
            "Zelda gives away 25% of the ribbon.",
            "Zelda uses 34 meters on costumes and 18 meters on banners.",
        ),
        "How many meters of ribbon does Zelda have left?",
        (
            "Zelda buys 4 * 30 = 120 meters.",
            "Zelda gives away 120 * 0.25 = 30 meters.",
            "Zelda uses 34 + 18 = 52 meters.",
            "Zelda has 120 - 30 - 52 = 38 meters left.",
        ),
        38, "Owen", "buys 11 reels of ribbon", "doesn't buy 11 reels of ribbon", "11",
    ),
)  # fmt: skip
_KINDS = ("base", "overlap", "position", "negative")
# Each set takes one example of each length, in its own order.
_SETS = ((0, 2, 4, 6), (7, 5, 3, 1), (3, 6, 0, 5), (4, 1, 7, 2), (2, 7, 1, 4))


def worked_examples(number: int) -> list[tuple[WordProblem, str]]:
    """Return set `number`, from 0 to 4. It has four problems with their solutions, one for each kind of distractor."""
    if not 0 <= number < len(_SETS):
        raise ValueError(f"There is no example set {number}. Choose from 0 to {len(_SETS) - 1}.")
    return [
        _worked(_POOL[entry], _KINDS[(number + slot) % len(_KINDS)], number, slot)
        for slot, entry in enumerate(_SETS[number])
    ]


def _worked(example: _Example, kind: str, number: int, slot: int) -> tuple[WordProblem, str]:
    relative = f"{example.person}'s {PAPER_RELATIVES[number % len(PAPER_RELATIVES)]}"
    who = relative if kind == "overlap" else example.stranger
    distractor = f"{who} {example.denied if kind == 'negative' else example.said}."
    last = len(example.sentences)
    place = 0 if kind == "position" else last - slot % 2
    sentences = (*example.sentences[:place], distractor, *example.sentences[place:])
    problem = WordProblem(sentences, example.question, example.answer, place, (example.number,))
    return problem, "\n".join((*example.steps, f"The final answer is {example.answer}."))
