"""The people in the paper's problems, and made-up names for any domain."""

import math
import re
from functools import cache
from itertools import product

from astray.task.draw import Draw

# The paper's names (App. B). A problem that needs more draws from both lists.
_PAPER = """
Alice Bob Carol Dave Eve Frank Grace Heidi Ivan Judy Kevin Larry Mallory Nancy Olivia Peggy Quentin Rob
Sybil Trent Ursula Victor Walter Xavier Yvonne Zoe
"""
_MORE = """
Aaron Abigail Adam Adrian Agnes Ahmed Aisha Albert Amanda Amir Andrea Angela Anita Arthur Audrey Barbara
Beatrice Bernard Bianca Boris Brenda Brian Bruno Caleb Camila Carlos Cecilia Charles Chloe Clara Colin Connor
Cynthia Daniel Daphne Deborah Dennis Diana Diego Dmitri Donna Doris Dylan Edgar Edith Elena Elijah Emily Emma
Enrique Eric Esther Ethan Fatima Felix Fiona Freya Gabriel Gary George Gina Gloria Gordon Greta Hannah Harold
Hassan Hector Helen Henry Hilda Howard Hugo Igor Imani Ingrid Irene Isaac Isabel Jacob Jamal Janet Jason
Javier Jessica Joanna Jorge Joseph Julia Karen Katya Keith Kenji Kyle Laura Layla Leon Liam Linda Logan Lucas
Lucy Luis Lydia Marcus Maria Martin Maya Megan Melissa Miguel Miriam Monica Nadia Naomi Nathan Neil Nicole
Nina Noah Nora Olga Omar Oscar Owen Pablo Pamela Patrick Paula Pedro Peter Philip Priya Rachel Rafael Ralph
Ravi Rebecca Rita Roger Rosa Ruth Ryan Sandra Sarah Sergei Sharon Simon Sofia Stella Steven Susan Tanya Tariq
Teresa Thomas Tina Tobias Tyler Valerie Vera Vincent Vivian Wanda Wendy Wesley Yara Yusuf Zachary Zara Zelda
"""
PAPER_NAMES = tuple(_PAPER.split())
NAMES = PAPER_NAMES + tuple(_MORE.split())
PAPER_RELATIVES = ("mother", "father", "son", "neighbor")
RELATIVES = (*PAPER_RELATIVES, "daughter", "friend", "cousin", "teacher")
# Made-up names join one syllable of each row. All have seven letters, so none is part of another.
_SYLLABLES = (
    "Ba Be Bo Da De Do Fe Ga Ha Ja Jo Ka Ke Ko La Le Lo Ma Me Mi Na Ne Ra Sa Se Ta Te To Va Ve Za Ze",
    "la le li lo ra ri ro ma mi na ni va vi ta",
    "dan dor lin mar nor ren rik sha tha vek wen zar",
)


def draw_distinct_names(count: int, draw: Draw) -> list[str]:
    """Names of which none is part of another, in any case. Real ones are used as far as they go."""
    pool = PAPER_NAMES if count <= len(PAPER_NAMES) else _distinct_real()
    return draw.sample(pool if count <= len(pool) else (pool + _made_up())[:count], count)


@cache
def _distinct_real() -> tuple[str, ...]:
    return tuple(
        name for name in NAMES if not any(other != name and other.lower() in name.lower() for other in NAMES)
    )


@cache
def _made_up() -> tuple[str, ...]:
    real = re.compile("|".join(NAMES), re.IGNORECASE)
    names = [name for name in map("".join, product(*map(str.split, _SYLLABLES))) if not real.search(name)]
    return tuple(Draw(0, 0, "names").shuffled(names))


def draw_names(count: int, draw: Draw) -> list[str]:
    return draw.sample(PAPER_NAMES if count <= len(PAPER_NAMES) else NAMES, count)


def made_up(*rows: str) -> tuple[str, ...]:
    """Every name that joins one syllable of each row, in an order in which neighbours differ in all of them."""
    syllables = [row.split() for row in rows]
    names = list(map("".join, product(*syllables)))
    stride = sum(math.prod(map(len, syllables[row + 1 :])) for row in range(len(rows)))
    while math.gcd(stride, len(names)) > 1:
        stride += 1
    return tuple([names[place * stride % len(names)] for place in range(len(names))])


def relatives(start: str, endings: str) -> list[str]:
    return [start + ending for ending in endings.split()]
