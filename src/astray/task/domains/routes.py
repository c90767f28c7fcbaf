"""The domain `routes` has one-way roads between made-up towns, and a trip to plan."""

from astray.task.domain import Domain, made_up, relatives

_STARTS = """Ash Bal Cad Dun Elm Fox Gil Hag Ink Jop Kip Lud Mab Nut Oak Pim Quo Rud Sax Tab Ulv Vig Wix Yap Zet
Bex Cop Dag Fim Hob Mug"""
_ENDS = "ford dale wick bury mere gate port holm stow ness moor cote"

ROUTES = Domain(
    name="routes",
    instruction=(
        "Plan the trip from the context in as few steps as you can. All roads are one-way. "
        "Write one step a line: where you are, the road that you take, and where you arrive."
    ),
    names=made_up(_STARTS, _ENDS) + made_up(_STARTS, "an en in on er or el al ey ow es is", _ENDS),
    premises={"given": "You start in {subject}", "link": "A road leads from {reference} to {subject}"},
    denials={"link": "No road leads from {reference} to {subject}"},
    question="How do you get to {goal}?",
    step="You are in {reference}. {premise}. So you arrive in {subject}.",
    conclusion="The route is {answer}.",
    aside=", but has no cycle lane",
    relatives=relatives("{name} ", "Heights Falls Springs Beach Mills Hills Lake Park"),
)
