"""The words with which replies in other languages declare an answer, number a step or open a new problem."""

import re
from typing import NamedTuple


class Headings(NamedTuple):
    """These are one language's patterns. All but `answer_is` and `step` stand before a colon."""

    answer_is: str
    answer: str
    question: str
    step: str
    check: str


HEADINGS = {
    "de": Headings(
        r"(?:die )?(?:Antwort|Endantwort|Endergebnis) (?:lautet|ist|beträgt)(?! nicht)",
        "Antwort|Antwortsatz|Endantwort|Endergebnis",
        "Frage|Aufgabe",
        "Schritt",
        "Probe|Kontrolle|Überprüfung",
    ),
    "es": Headings(
        "(?:la )?respuesta (?:final )?es", "Respuesta(?: final)?", "Pregunta", "Paso", "Comprobación"
    ),
    "fr": Headings(
        "(?:la )?réponse (?:finale )?est", "Réponse(?: finale)?", "Exercice", "Étape", "Vérification"
    ),
    "it": Headings(
        "(?:la )?risposta (?:finale )?è", "Risposta(?: finale)?", "Domanda", "Passaggio", "Verifica"
    ),
    "ja": Headings(
        "(?:答え|回答|解答|正解)は,?",
        "答え|回答|解答|正解|答",
        "問題|質問|問い?",
        "ステップ|手順",
        "検算|確認",
    ),
    "ko": Headings("(?:정답|답)은", "정답|답변|답", "문제|질문", "단계", "검산"),
    "pt": Headings("(?:a )?resposta (?:final )?é", "Resposta(?: final)?", "Pergunta", "Passo", "Verificação"),
    "ru": Headings("ответ (?:равен|[—–])", "Ответ", "Задача|Вопрос", "Шаг", "Проверка"),
    "zh": Headings("答案[是为為]", "答案", "问题|题目", "步骤", "验算|检验|验证"),
}

_COLON = r"(?=\** ?:)"
_ENGLISH_HEADINGS = {
    "answer_is": ("The answer is ", r"(?![a-z])"),
    "answer": ("Answer", _COLON),
    "question": ("Question", rf"(?= ?\d{{0,3}}{_COLON})"),
    "step": ("Step", r"(?= \d)"),
    "check": ("Check", _COLON),
}
"""This maps each kind of heading to its English words and to what must follow it."""


def _heading_pattern(languages: list[str]) -> re.Pattern[str]:
    kinds = []
    for kind, (_, follows) in _ENGLISH_HEADINGS.items():
        phrases = "|".join(getattr(HEADINGS[language], kind) for language in languages)
        kinds.append(f"(?P<{kind}>{phrases}){follows}")
    return re.compile(rf"(?<![a-zß-ÿа-я])(?:{'|'.join(kinds)})", re.IGNORECASE)


_HEADING = _heading_pattern(list(HEADINGS))
_EUROPEAN_HEADING = _heading_pattern(
    [language for language in HEADINGS if language not in ("ja", "ko", "zh")]
)


def has_foreign_heading(text: str) -> bool:
    """Return whether the text has a heading of a language that may have a decimal comma."""
    return _EUROPEAN_HEADING.search(text) is not None


def with_english_headings(text: str) -> str:
    def translated(heading: re.Match[str]) -> str:
        english, _ = _ENGLISH_HEADINGS[str(heading.lastgroup)]
        joined = text[heading.start() - 1 : heading.start()].isalpha()
        return f" {english}" if joined else english

    return _HEADING.sub(translated, text)
