"""The domain `code` has Python assignments, and asks what the program prints."""

from astray.task.domain import Domain, made_up, relatives
from astray.task.problem import Problem

_WORDS = """otter lemon maple tiger coral mango raven cedar zebra melon eagle birch panda olive whale tulip camel
peach heron daisy koala onion goose lotus horse guava shark aspen llama cocoa mouse hazel sheep basil trout lilac
bison wheat finch poppy snail berry moose ivory gecko acorn hyena thyme"""


def by_depth(problem: Problem) -> Problem:
    """A variable must be assigned before it is used. Sorting by depth is the one such order that tells no branch.

    In any other, a fork's premise that comes after the goal's own could be ruled out without looking ahead.
    """
    depth: dict[str | None, int] = {None: 0}
    following: dict[str | None, list[str]] = {}
    for premise in problem.premises:
        following.setdefault(premise.reference, []).append(premise.subject)
    reached = list(depth)
    for name in reached:
        depth |= dict.fromkeys(following.get(name, ()), depth[name] + 1)
        reached += following.get(name, ())
    return problem._replace(premises=tuple(sorted(problem.premises, key=lambda one: depth[one.subject])))


class Code(Domain):
    def program(self, problem: Problem) -> str:
        return "\n".join([*map(self.sentence, problem.premises), f"print({problem.goal})"])


CODE = Code(
    name="code",
    instruction=(
        "Work out what the Python program prints in as few steps as you can. "
        "Write one step a line: a value that you know, the assignment that uses it, and the result."
    ),
    names=(
        *_WORDS.split(),
        *made_up(
            "ba be bo da de do fe ga ja jo ka ke ko ma mi na ra sa ta va za",
            "la le li lo ra ri ro ma mi na ni va vi ta",
            "dan dor lin mar nor ren rik sha tha vek wen zar bex quo",
        ),
    ),
    premises={
        "value": "{subject} = {amount}",
        "more": "{subject} = {reference} + {amount}",
        "fewer": "{subject} = {reference} - {amount}",
    },
    question="What does print({goal}) show?",
    step="{reference} is {start}, and {premise}. So, {subject} is {calculation}={amount}.",
    conclusion="The final answer is {answer}.",
    aside="  # has no unit",
    relatives=relatives("{name}_", "max min tmp old new low top end"),
    stop="",
    separator="\n",
    arrange=by_depth,
)
