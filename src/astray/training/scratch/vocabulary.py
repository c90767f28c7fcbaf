"""The tokens of a small network, and the tokenizer that reduces a real prompt to them.

A premise becomes three tokens, and so does the question with the step's opening clause:

    Context: Peggy has 5 apples.                 Context: Peggy # .
    Judy's son has 2 more apples than Peggy.     Judy's son Peggy .
    Question: How many apples does Rob have?     Rob
    Answer: Peggy has 5 apples, and              Peggy and

Only words that are listed here are dropped. Any other becomes the unknown token, which is refused.
"""

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from astray.task.domains import DOMAINS
from astray.task.domains.counting import ASIDE
from astray.task.names import PAPER_NAMES, RELATIVES

_MARKS = ("[UNK]", "[END]", "Context:", "#", ".", "and", "has", "doesn't")
TOKENS = (*PAPER_NAMES, *_MARKS, *(f"{name}'s {word}" for name in PAPER_NAMES for word in RELATIVES))
END, START, NUMBER, STOP, AND, HAS = map(TOKENS.index, ("[END]", "Context:", "#", ".", "and", "has"))
FIRST_RELATIVE = len(PAPER_NAMES) + len(_MARKS)
WINDOW = 1 + 3 * len(PAPER_NAMES) + 3 + 2
"""This is room for a premise about each name, the question and a candidate.

A larger problem has names with no token.
"""

_THINGS = f"(?:{'|'.join(topic.name for topic in DOMAINS['apples'])})"
_REPLACED = (
    (r"\A[\s\S]*\n(?=Context:[^\n]*\nQuestion:[^\n]*\nAnswer:)", ""),  # The instruction and worked examples.
    (r"Answer:[\s\S]*\n", ""),  # The forced steps.
    (ASIDE, ""),
    (rf"(?:has|doesn't have) \d+ (?:more|fewer) {_THINGS} than ", ""),
    (rf"has \d+ {_THINGS}(?=\.)", "#"),
    (rf"has \d+ {_THINGS}, (?=and)", ""),
    (rf"Question: How many {_THINGS} does| have\?", ""),
)


def new_tokenizer() -> PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.WordLevel({token: place for place, token in enumerate(TOKENS)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Replace(Regex(pattern), kept) for pattern, kept in _REPLACED]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\w+'s \w+|[^\s.]+|\."), "removed", invert=True)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="[UNK]", eos_token="[END]", model_max_length=WINDOW
    )
