"""What a run on a remote model spent, and what went wrong."""

from astray.reporting.content import Statement
from astray.runs.saved import Service

_ERRORS_SHOWN = 3


def about_the_service(service: Service) -> list[Statement]:
    said, spent = [], service.spent
    if service.errors:
        causes = " ".join(
            f"{count:,} × {error}" for error, count in service.errors.most_common(_ERRORS_SHOWN)
        )
        words = f"{service.errors.total():,} trials failed; results.jsonl has each with its error. {causes}"
        said.append(Statement("Failed", words))
    if len(service.served) > 1:
        said.append(
            Statement("Mixed models", f"Replies came from more than one: {', '.join(service.served)}.")
        )
    if spent.requests:
        cost = "The price is unknown." if spent.dollars is None else f"That comes to ${spent.dollars:,.4f}."
        words = (
            f"The whole run made {spent.requests:,} requests, with {spent.input_tokens:,} tokens in "
            f"({spent.cached_tokens:,} cached) and {spent.output_tokens:,} out ({spent.reasoning_tokens:,} reasoning)."
        )
        said.append(Statement("Usage", f"{words} {cost}"))
    return said
