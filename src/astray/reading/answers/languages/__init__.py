"""Replies in other languages, rewritten with the numerals and headings that the reader knows from English."""

from astray.reading.answers.languages.east_asian import with_plain_numerals
from astray.reading.answers.languages.headings import has_foreign_heading, with_english_headings
from astray.reading.answers.languages.notation import NO_VALUE, with_english_numbers, with_english_scales
from astray.reading.answers.languages.wording import is_english_prose, is_foreign, is_foreign_reply
from astray.reading.names import is_read_by_names
from astray.task.problem import Problem
from astray.task.words import WordProblem


def in_english_notation(
    reply: str, problem: Problem | WordProblem | None, language: str | None
) -> tuple[str, Problem | WordProblem | None]:
    """Rewrite the numbers and headings of a reply and of its word problem. All other words stay as they are.

    Without a `language`, text that is not English may have either a decimal point or a decimal comma.
    """
    if problem is None:
        return rewritten(reply, "", language), None
    if isinstance(problem, Problem):
        # A domain in another language has its own reader, which must find the names as they were written.
        if language and not is_read_by_names(problem):
            reply = rewritten(reply, "", language)
        return reply, problem
    posed = " ".join([*problem.sentences, problem.question])
    return rewritten(reply, posed, language), problem._replace(
        sentences=tuple(rewritten(sentence, posed, language) for sentence in problem.sentences),
        question=rewritten(problem.question, posed, language),
    )


def rewritten(text: str, posed: str, language: str | None) -> str:
    """Rewrite a text that belongs to the problem `posed`, which is a clue to its language."""
    text = with_plain_numerals(text)
    if language is None and not (is_foreign(posed) or is_foreign_reply(text, posed)):
        if is_english_prose(text) and text.isascii():
            return text
        if not has_foreign_heading(text):
            return with_english_headings(text)
    # Models often answer in English whatever they were asked in, and may then write numbers in either way.
    languages = [language] if language else []
    if language and is_english_prose(text):
        languages.append("en")
    return with_english_headings(with_english_scales(with_english_numbers(text, languages), language))


def has_doubtful_number(reply: str, posed: str, language: str | None) -> bool:
    """Return whether the reply has a number such as `42.000` whose notation is not known."""
    return rewritten(reply, posed, language).count(NO_VALUE) > reply.count(NO_VALUE)
