"""All the words that the reader of thinking knows. In another language it has only names and values to go by."""

from astray.task.english import words

TRIES = words("try tries tried trying")
STARTS = words("start starts started starting begin begins began beginning back backward backwards")
TAKES_UP = (
    TRIES
    | STARTS
    | words("""look looked looking consider considered considering examine examined examining explore explored
    exploring follow followed following trace traced tracing focus focused focusing check checked checking
    take took taking pick picked choose chose go went switch switched switching turn turned turning pursue
    pursued pursuing investigate investigated investigating calculate calculated calculating compute computed
    computing find finding determine determined determining figure work worked working need""")
)
"""These verbs say which person the thought takes up next."""
DENIES = words(
    "not no never without cannot can't don't doesn't didn't won't needn't shouldn't than instead avoid"
)
"""These words cancel such a verb after them."""
GIVES_UP = words("""dead nowhere irrelevant unrelated useless distractor distraction herring instead backtrack
backtracked backtracking abandon abandoned""")
"""These words end the work on a branch."""
OR = words("or versus vs")
AND = words("and while whereas but so then")
OPERATORS = words("+ - * / plus minus times")
