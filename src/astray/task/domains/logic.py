"""The domain `logic` has rules over made-up categories, and a claim to prove."""

from astray.task.domain import Domain, made_up, relatives

LOGIC = Domain(
    name="logic",
    instruction=(
        "Prove the claim from the context in as few steps as you can. "
        "Write one step a line: something that you know, the rule that uses it, and what follows."
    ),
    names=made_up(
        "b d f g j l m n p r s t v w y z",
        "am an ar em en er im in ir om on or um un ur al el il ol ul",
        "pus zel vik dop fim gax lub mot nek rix tav wug yol",
    ),
    premises={"given": "Alex is a {subject}", "link": "Every {reference} is a {subject}"},
    denials={"link": "No {reference} is a {subject}"},
    question="Can you prove that Alex is a {goal}?",
    step="Alex is a {reference}. {premise}. So Alex is a {subject}.",
    conclusion="That proves the claim, by way of {answer}.",
    aside=", but not a dog",
    # A `red gorpus` would be a gorpus, and so a sound step toward the claim.
    relatives=relatives("{name} ", "hunter keeper rival trainer painter seller watcher tracker"),
)
