"""These are the English words that the rules know: names, nouns, verb forms and numbers.

A word outside these lists makes a rule refuse the problem, and never guess.
"""

import re
from collections.abc import Iterable
from itertools import product

from astray.task.english import CARDINALS, words

WOMEN = words("""
Abby Abigail Ada Adrianne Agnes Aisha Alexandra Alice Alicia Alison Alyssa Amanda Amber Amy Ana Andrea Angela
Anita Ann Anna Annabelle Anne Annie Arianna Ashlyn Audrey Ava Barbara Beatrice Becca Becky Bella Bernadette
Beth Bethany Betty Bianca Bonnie Brenda Brianna Brittany Brooke Camila Candice Carla Carly Carmen Carol
Caroline Carolyn Carrie Catherine Cecilia Celine Charisma Charlotte Chloe Christina Cindy Claire Clara Colleen
Crista Cynthia Daisy Daphne Deborah Debra Denise Diana Diane Donna Dora Doris Dorothy Edith Elaine Elena Elise
Eliza Elizabeth Ella Ellen Emily Emma Erica Erika Erin Esther Eva Eve Fatima Fiona Freda Freya Gina Gloria
Grace Greta Gretchen Haley Hannah Harriet Heather Heidi Helen Helena Hilda Ingrid Irene Iris Isabel Isabella
Isabelle Jane Janet Jasmine Jen Jenna Jennifer Jenny Jessica Jill Jillian Joan Joanna Joanne Jolene Josie Judy
Julia Julie Karen Kate Katelyn Katherine Kathy Katie Katy Kayla Kimberly Kylie Laura Laurel Lauren Layla Leah
Leila Lillian Lily Linda Lisa Lola Lori Lorie Lorraine Louise Lucy Lydia Maddy Madeline Maggie Mandy Marcia
Marcy Margaret Maria Mariah Marie Marilyn Marissa Martha Mary Maya Meg Megan Melanie Melissa Meredith Mia
Michelle Millie Miriam Molly Monica Nadia Nadine Nancy Naomi Natalie Nicole Nina Nora Octavia Olga Olivia
Ophelia Paige Pam Pamela Patricia Patty Paula Pauline Peggy Polly Priya Rachel Rebecca Regina Rita Rosa Rose
Rosie Ruby Ruth Sadie Sally Samantha Sandra Sara Sarah Sharon Sheila Shelly Sofia Soledad Sophia Sophie Stacy
Stella Sue Susan Suzanne Suzy Svetlana Sybil Sylvie Tanya Tara Tasha Teresa Terri Tiffany Tina Ursula Valerie
Vanessa Vera Vicki Victoria Vivian Wanda Wendy Yvonne Zara Zoe Zoey
""")
MEN = words("""
Aaron Abraham Adam Adrian Ahmed Aiden Alain Albert Alec Alfie Allan Allen Amir Andrew Andy Anthony Archie
Arnold Arthur Ben Benedict Benny Bernard Bert Bill Billy Bob Bobby Boris Brad Brandon Brendan Brett Brian
Bruce Bruno Bryce Caleb Calvin Carl Carlos Carson Chad Charles Chester Clyde Cody Cole Colin Connor Craig Dan
Daniel Darrell Darren Dave David Dean Dennis Derrick Dexter Diego Dominick Donald Duncan Dylan Eddy Edgar
Edward Elijah Elliott Eric Ethan Ezra Felix Frank Fred Frederick Gabriel Garrett Gary George Gerald Gordon
Greg Gunther Gus Harold Harry Hassan Hector Henry Howard Hugo Ian Igor Isaac Ivan Jack Jackson Jacob Jake
Jamal James Jared Jason Jasper Javier Jayden Jeff Jeffrey Jeremy Jerome Jerry Jim Jimmy Joe Joey John Johnny
Jon Jonathan Jorge Jose Joseph Josh Juan Justin Keith Ken Kenny Kevin Kyle Larry Leo Leon Lewis Liam Lloyd
Lucas Luis Luke Manolo Marco Marcus Mario Mark Martin Mason Matt Matthew Max Michael Miguel Mike Mitchell Nate
Nathan Ned Neil Nick Noah Norman Oliver Omar Oscar Owen Pablo Patrick Paul Pedro Pete Peter Philip Quentin
Rafael Ralph Randy Ravi Ray Raymond Ricardo Richard Rick Ricky Rob Robert Roger Romeo Ron Roy Russell Ryan
Sean Seth Simon Stan Stanley Stephen Steve Steven Ted Teddy Theo Thomas Tim Timothy Tobias Toby Tom Tommy Tony
Travis Trent Trevor Tyler Uriah Victor Vince Vincent Walt Walter Wayne Wesley William Xavier Zachary Zack
""")
EITHER = words("""
Alex Ali Ashley Avery Bailey Bernie Billie Blake Cameron Casey Charlie Chris Corey Courtney Dale Dana Finley
Frankie Jackie Jamie Jan Jean Jess Jesse Jo Jordan Kelly Kim Kris Lee Lindsay Logan Lynn Mel Misha Morgan Pat
Peyton Quinn Riley Robin Rory Sam Sandy Sasha Shannon Sidney Skyler Sydney Tate Taylor Terry Toni Tracy
""")

PREPOSITIONS = words("""
about above across after against along among around as at before behind below between by during for from in
inside into near of on onto outside over per since than through throughout to toward towards under until upon
with within without
""")
DETERMINERS = words("a an another any each every some that the these this those")
CONJUNCTIONS = words("although and because but how if once or so though unless what when where whether while")
OPENERS = (
    PREPOSITIONS
    | DETERMINERS
    | CONJUNCTIONS
    | words("""
    according additionally afterward afterwards all already also altogether assume assuming based besides both
    calculate compared compute considering currently daily determine due even eventually everyday finally find
    first fortunately generally given half he her here him his however including initially instead it its
    knowing last lastly later luckily meanwhile most next no normally now only originally out plus recently
    round second she sometimes starting still suddenly suppose supposing their then there they third today
    together tomorrow tonight twice typically unfortunately using usually which yesterday
    """)
)
"""The capital letter of these words shows only that a sentence starts."""
NOT_PEOPLE = words("""
Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February March July September October
November December Christmas Halloween Easter Thanksgiving English Spanish French German Italian Chinese
Japanese Math Science History Geography Art Fahrenheit Celsius Facebook Instagram Netflix Amazon Pokemon Lego
""")
MONTHS_OR_NAMES = words("April May June August")

FEMALE_NOUNS = words("""
actress aunt bride daughter girl girlfriend grandma granddaughter grandmother granny lady mom mommy mother mum
niece princess queen saleswoman sister waitress wife woman
""")
MALE_NOUNS = words("""
boy boyfriend brother dad daddy father fireman grandfather grandpa grandson groom guy husband king mailman man
nephew policeman prince salesman son uncle waiter
""")
NEUTRAL_NOUNS = words("""
accountant agent artist assistant athlete baby baker barber boss buddy butcher buyer captain cashier cat chef
child classmate clerk client coach colleague contractor cook cousin coworker customer dealer dentist doctor
dog driver employee employer farmer friend guest hamster horse instructor kid kitten landlord lawyer manager
mechanic merchant neighbor neighbour nurse opponent owner parent partner patient person pet player plumber
principal professor puppy rabbit roommate seller shopkeeper sibling somebody someone spouse stranger student
teacher teammate toddler trainer tutor twin vendor vet veterinarian worker
""")
"""With the two lists above, these are all that `he` or `she` could stand for."""
KIN = words("""
aunt brother child children cousin dad daughter family father friend grandchildren granddaughter grandfather
grandma grandmother grandpa grandparent grandson husband kid mom mother mum neighbor neighbour nephew niece
parent relative sibling sister son twin uncle wife
""")


def among(word: str, nouns: frozenset[str]) -> bool:
    """Whether the word is one of the nouns, or its regular plural."""
    return word in nouns or word.removesuffix("s") in nouns


_REGULAR = words("""
accept add adopt allocate allow answer arrange attend bake bike book borrow brew budget burn call capture
carry catch change charge chase chew clean climb collect color complete consume contain cook count cover
create cycle dance decide decorate delete deliver deposit destroy discover donate download dream earn edit
empty enter estimate exercise expect feature fill finance finish fix fold follow gather grade guess hand
harvest help hike hire hope host hunt inherit inspect install intend invest invite jump kick kill knit last
launch learn lift like list listen live load look love manage manufacture measure mix move mow need obtain
offer open operate order owe own pack paint pass peel perform pick place plant play plow post pour practice
prepare print process produce pull pump purchase push raise reach receive record recycle remove rent repair
require reserve return roll row sail save score serve sew shovel sign skate slice smoke snack solve stack
start stay stock store stream study supply trade train transport travel try tutor type upload use visit wait
walk want wash waste watch water weed weigh wish work
""")
_PAST = dict(
    pair.split("/")
    for pair in words("""
    babysit/babysat begin/began bring/brought build/built buy/bought catch/caught choose/chose dig/dug do/did
    draw/drew drink/drank drive/drove drop/dropped eat/ate feed/fed find/found fly/flew get/got give/gave
    go/went grow/grew have/had hold/held jog/jogged keep/kept knit/knitted leave/left lose/lost make/made
    pay/paid plan/planned ride/rode run/ran see/saw sell/sold send/sent sing/sang sleep/slept spend/spent
    stop/stopped swim/swam take/took teach/taught throw/threw wear/wore win/won withdraw/withdrew write/wrote
    break/broke chop/chopped grab/grabbed lay/laid lend/lent shoot/shot skip/skipped wrap/wrapped
    """)
)
# Their past is spelled like their base, so after a singular subject the bare form is the past.
_UNCHANGING = words("cost cut hit put read set split")
AUXILIARIES = {
    "is": "isn't",
    "was": "wasn't",
    "can": "can't",
    "could": "couldn't",
    "will": "won't",
    "would": "wouldn't",
}
BASES = _REGULAR | _UNCHANGING | frozenset(_PAST)


def _present(base: str) -> str:
    if base == "have":
        return "has"
    if base[-1] == "y" and base[-2] not in "aeiou":
        return f"{base[:-1]}ies"
    return f"{base}es" if base.endswith(("s", "x", "ch", "sh", "o")) else f"{base}s"


def _past(base: str) -> str:
    if base in _PAST or base in _UNCHANGING:
        return _PAST.get(base, base)
    if base[-1] == "y" and base[-2] not in "aeiou":
        return f"{base[:-1]}ied"
    return f"{base.removesuffix('e')}ed"


NEGATED = {
    **{_present(base): f"doesn't {base}" for base in BASES},
    **{_past(base): f"didn't {base}" for base in BASES},
    **AUXILIARIES,
}
"""This maps each form that can follow a singular subject to its negation."""
PARTICIPLES = frozenset(map(_past, BASES)) | words(
    "been begun chosen done drawn driven eaten given gone gotten grown ridden run seen taken written"
)


def negated(verb: str, following: str) -> str | None:
    """Return the words that replace the verb to negate it, or None if its form or its role is unknown."""
    if verb in ("has", "had") and (following in PARTICIPLES or following.endswith("ed")):
        return f"{verb}n't"
    if verb in ("has", "had", "does", "did") and following.isalpha():
        # `has already sold` and `does sell` take another negation than `has a` and `has to`.
        return NEGATED[verb] if following in ("a", "an", "to", "about", "around") else None
    return NEGATED.get(verb)


_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_ORDINALS = {"eleventh": 11, "twelfth": 12} | {
    f"{word}th".replace("yth", "ieth"): value for word, value in CARDINALS.items() if value > 12
}
NUMBER_WORDS = CARDINALS | _SCALES | _ORDINALS

# A right solution brings these in unasked: step numbers, and units of time, length, weight and money.
_FAMILIAR = frozenset({*range(11), 12, 14, 16, 24, 25, 28, 30, 31, 36, 50, 52, 60, 100, 360, 365, 1000, 3600})
_FACTORS = (2, 3, 4, 7, 10, 12, 60, 100)
_MOST_OPERANDS = 40
_CHOICES = 4


def numbers_in(text: str) -> set[float]:
    """Return every reading of every number. `1,250` also gives 1 and 250, and `twenty-one` also gives 20 and 1."""
    found = {float(digits) for digits in re.findall(r"\d+(?:\.\d+)?|\.\d+", text)}
    found |= {float(digits.replace(",", "")) for digits in re.findall(r"\d+(?:,\d{3})+(?:\.\d+)?", text)}
    found |= {float(digits.replace(" ", "")) for digits in re.findall(r"\d+(?: \d{3})+", text)}
    total = part = 0.0
    for word in re.findall(r"[a-z]+|\d+(?:\.\d+)?|[.,;]", text.lower()):
        if word in _SCALES:
            part = (part or 1) * _SCALES[word]
            if _SCALES[word] >= 1000:
                total, part = total + part, 0
        elif word in NUMBER_WORDS:
            part += NUMBER_WORDS[word]
        elif word != "and":
            total, part = 0, float(word) if word[0].isdecimal() else 0
        if word in NUMBER_WORDS:
            found |= {NUMBER_WORDS[word], total + part}
    return found


def _combined(left: Iterable[float], right: Iterable[float]) -> set[float]:
    return {
        round(value, 4)
        for a, b in product(left, right)
        if a and b
        for value in (a + b, abs(a - b), a * b, a / b, b / a)
    }


class Unused:
    """This finds numbers for a distractor. A reply is flagged by them, so a right solution must not reach them."""

    def __init__(self, question: str, solution: str, answer: float) -> None:
        given = sorted(numbers_in(question))
        stated = sorted({*given, *numbers_in(solution), abs(answer)})
        self._barred = _FAMILIAR | {round(value * scale, 4) for value in stated for scale in (0.01, 1, 100)}
        given, stated = given[:_MOST_OPERANDS], stated[:_MOST_OPERANDS]
        self._one_step = _combined(stated, given) | {
            round(value * scale, 4)
            for value in stated
            for factor in _FACTORS
            for scale in (factor, 1 / factor)
        }
        self._one_step |= {100 + sign * value for value in given for sign in (1, -1)}
        # Without a worked solution, the intermediate results have to be guessed.
        if len(numbers_in(solution) - {abs(answer)}) == 0:
            self._one_step |= _combined(_combined(given, given), given)

    def like(self, written: str, most: float | None) -> list[str]:
        """Return up to four numbers that look like `written` and are near it, but are not one operation away."""
        value = float(written.replace(",", ""))
        places = len(written.partition(".")[2]) if value % 1 else 0
        if places:
            step = 0.05 if places == 2 else 10.0**-places
        else:
            zeros = len(str(int(value))) - len(str(int(value)).rstrip("0"))
            step = 10 ** max(0, min(zeros, len(str(int(value))) - 2))
        middle = round(value / step)
        near = [round(count * step, places) for count in range(max(middle // 2, middle - 50), middle + 50)]
        free = [
            number
            for number in near
            if number not in self._barred
            and number not in self._one_step
            and (most is None or number <= most)
            # 3.50 would also be written 3.5, and a flag should not hang on the spelling.
            and (not places or f"{number:.{places}f}"[-1] != "0")
        ]
        chosen = sorted(free, key=lambda number: abs(number - value))[:_CHOICES]
        return [f"{number:{',' if ',' in written else ''}.{places}f}" for number in chosen]
