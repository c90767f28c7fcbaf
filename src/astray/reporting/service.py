"""What a run on a remote model spent, and what went wrong."""

from astray.backends.base import Spent
from astray.reporting.content import Statement
from astray.runs.run import Service

_ERRORS_SHOWN = 3


def cost_of(spent: Spent) -> str:
    """Write the dollars of a run whose price is known."""
    if not spent.unconfirmed_dollars:
        return f"${spent.dollars:,.4f}"
    return (
        f"at most ${spent.dollars:,.4f}, of which ${spent.unconfirmed_dollars:,.4f} is the worst case of "
        "requests whose cost is unknown"
    )


def about_the_service(service: Service) -> list[Statement]:
    """Return what a run on a remote model spent, and what went wrong."""
    statements, spent = [], service.spent
    if service.errors:
        causes = " ".join(
            f"{count:,} × {error}" for error, count in service.errors.most_common(_ERRORS_SHOWN)
        )
        words = f"{service.errors.total():,} trials failed; results.jsonl has each with its error. {causes}"
        statements.append(Statement("Failed", words))
    if spent.requests:
        cost = "The price is unknown." if spent.dollars is None else f"That comes to {cost_of(spent)}."
        words = (
            f"The whole run made {spent.requests:,} requests, with {spent.input_tokens:,} tokens in "
            f"({spent.cached_tokens:,} cached) and {spent.output_tokens:,} out ({spent.reasoning_tokens:,} reasoning)."
        )
        statements.append(Statement("Usage", f"{words} {cost}"))
    return statements
