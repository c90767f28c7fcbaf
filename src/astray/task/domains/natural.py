"""The domain `natural` has everyday quantities, in varied words."""

from astray.task.domains.counting import Topic, Wording

_DENIALS = {
    "paid": "didn't pay",
    "spent": "didn't spend",
    "is": "is not",
    "was": "was not",
    "cycled": "didn't cycle",
    "covered": "didn't cover",
    "waited": "didn't wait",
    "stood": "didn't stand",
    "earns": "doesn't earn",
    "makes": "doesn't make",
    "packed": "didn't pack",
    "carried": "didn't carry",
}


def _said(*predicates: str) -> list[Wording]:
    parts = [predicate.split(" ", 1) for predicate in predicates]
    return [(f"{{subject}} {verb} {rest}", f"{{subject}} {_DENIALS[verb]} {rest}") for verb, rest in parts]


NATURAL = (
    Topic(
        name="ticket price",
        question="How many dollars did {subject} pay for the concert ticket?",
        value=_said("paid {amount} dollars", "spent {amount} dollars on a concert ticket"),
        more=_said(
            "paid {amount} dollars more than {reference}",
            "spent {amount} dollars more on a ticket than {reference} did",
            "paid what {reference} paid plus a fee of {amount} dollars",
        ),
        fewer=_said(
            "paid {amount} dollars less than {reference}",
            "spent {amount} dollars less on a ticket than {reference} did",
            "paid what {reference} paid minus a discount of {amount} dollars",
        ),
        twice=_said("paid twice as much as {reference}", "spent double what {reference} spent"),
        half=_said("paid half as much as {reference}", "spent only half of what {reference} spent"),
        start=(40, 99),
        largest_step=30,
        ceiling=500,
    ),
    Topic(
        name="age",
        question="How old is {subject}?",
        value=_said("is {amount} years old", "was born {amount} years ago"),
        more=_said("is {amount} years older than {reference}", "was born {amount} years before {reference}"),
        fewer=_said(
            "is {amount} years younger than {reference}", "was born {amount} years after {reference}"
        ),
        twice=_said("is twice as old as {reference}", "is exactly double the age of {reference}"),
        half=_said("is half as old as {reference}", "is exactly half the age of {reference}"),
        start=(24, 50),
        largest_step=12,
        ceiling=99,
    ),
    Topic(
        name="bike ride",
        question="How many kilometers did {subject} cycle on Sunday?",
        value=_said("cycled {amount} kilometers", "covered {amount} kilometers by bike on Sunday"),
        more=_said(
            "cycled {amount} kilometers farther than {reference}",
            "covered {amount} more kilometers than {reference} did",
        ),
        fewer=_said(
            "cycled {amount} kilometers less than {reference}",
            "covered {amount} fewer kilometers than {reference} did",
        ),
        twice=_said("cycled twice as far as {reference}", "covered double the distance that {reference} did"),
        half=_said("cycled half as far as {reference}", "covered half the distance that {reference} did"),
        start=(30, 70),
        largest_step=20,
        ceiling=200,
    ),
    Topic(
        name="queue",
        question="For how many minutes did {subject} wait in line?",
        value=_said("waited {amount} minutes", "stood in line for {amount} minutes"),
        more=_said(
            "waited {amount} minutes longer than {reference}",
            "stood in line {amount} minutes longer than {reference} did",
        ),
        fewer=_said(
            "waited {amount} minutes less than {reference}",
            "stood in line for {amount} fewer minutes than {reference} did",
        ),
        twice=_said("waited twice as long as {reference}", "stood in line twice as long as {reference} did"),
        half=_said("waited half as long as {reference}", "stood in line half as long as {reference} did"),
        start=(30, 70),
        largest_step=20,
        ceiling=240,
    ),
    Topic(
        name="wage",
        question="How many dollars does {subject} earn in an hour?",
        value=_said("earns {amount} dollars an hour", "makes {amount} dollars for each hour of work"),
        more=_said(
            "earns {amount} dollars an hour more than {reference}",
            "makes {amount} dollars more per hour than {reference} does",
        ),
        fewer=_said(
            "earns {amount} dollars an hour less than {reference}",
            "makes {amount} dollars less per hour than {reference} does",
        ),
        twice=_said("earns twice as much as {reference}", "makes double what {reference} makes"),
        half=_said("earns half as much as {reference}", "makes half of what {reference} makes"),
        start=(30, 60),
        largest_step=15,
        ceiling=200,
    ),
    Topic(
        name="luggage",
        question="How many pounds of luggage did {subject} pack?",
        value=_said("packed {amount} pounds", "carried {amount} pounds of luggage to the airport"),
        more=_said(
            "packed {amount} pounds more than {reference}",
            "carried a load {amount} pounds heavier than {reference} did",
        ),
        fewer=_said(
            "packed {amount} pounds less than {reference}",
            "carried a load {amount} pounds lighter than {reference} did",
        ),
        twice=_said("packed twice as much as {reference}", "carried double the weight that {reference} did"),
        half=_said("packed half as much as {reference}", "carried half the weight that {reference} did"),
        start=(24, 50),
        largest_step=12,
        ceiling=120,
    ),
)
