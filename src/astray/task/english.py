"""These are the English names, kinship words and number words that both problems and readers use."""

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


_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
CARDINALS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
"""These are the numbers under a hundred that are one word, without a hyphen."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
