"""Replies in other forms than the worked examples', as the reader by names takes them."""

import pytest

from astray.reading.solutions import read_next, read_solution
from astray.task.text import parse

ROUTES = parse(
    "Context: A road leads from Bexford to Dunport. You start in Ashdale. A road leads from Ashdale to Dunport Hills. "
    "A road leads from Ashdale to Bexford. A road leads from Dunport Hills to Elmgate.\n"
    "Question: How do you get to Dunport?"
)
LOGIC = parse(
    "Context: Every bampus is a dirzel. Alex is a ferdop. Every ferdop is a gomfim. Every ferdop is a bampus. "
    "Every gomfim is a jullub.\nQuestion: Can you prove that Alex is a dirzel?"
)
GERMAN = parse(
    "Kontext: Uwe hat 3 Äpfel mehr als Ilse. Anke hat 60 Äpfel. Uwes Sohn hat 9 Äpfel weniger als Anke. "
    "Ilse hat 7 Äpfel mehr als Anke. Otto hat 4 Äpfel mehr als Uwes Sohn.\nFrage: Wie viele Äpfel hat Uwe?"
)
JAPANESE = parse(
    "文脈：アキラはハナコよりりんごを3個多く持っています。サクラはりんごを60個持っています。"
    "アキラの母はサクラよりりんごを9個少なく持っています。ハナコはサクラよりりんごを7個多く持っています。"
    "ケンジはアキラの母よりりんごを4個多く持っています。\n質問：アキラはりんごを何個持っていますか？"
)
LAST, GIVEN, WRONG, RIGHT, BEYOND = range(5)
STRAIGHT, DETOUR = [GIVEN, RIGHT, LAST], [GIVEN, WRONG, RIGHT, LAST]
TRIP, PROOF = "Ashdale, Bexford, Dunport", "ferdop, bampus, dirzel"
WALK = "A road leads from Ashdale to Bexford. A road leads from Bexford to Dunport."
DENIED = ROUTES._replace(
    premises=tuple(one._replace(negated=at == WRONG) for at, one in enumerate(ROUTES.premises))
)
ALL_RULES = "Every bampus is a dirzel. Alex is a ferdop. Every ferdop is a gomfim. Every ferdop is a bampus. "


@pytest.mark.parametrize(
    ("problem", "reply", "steps", "answer", "distracted"),
    [
        (ROUTES, "Ashdale → Bexford → Dunport", STRAIGHT, TRIP, False),
        (ROUTES, "1. **Ashdale**\n2. **Bexford**\n3. **Dunport**", STRAIGHT, TRIP, False),
        (ROUTES, "Drive from Ashdale to Bexford, then from Bexford to Dunport.", STRAIGHT, TRIP, False),
        (ROUTES, "Dunport is reached from Bexford. Bexford is reached from Ashdale.", STRAIGHT, TRIP, False),
        (
            ROUTES,
            "From Ashdale, roads go to Dunport Hills and Bexford. Bexford leads to Dunport.",
            STRAIGHT,
            TRIP,
            False,
        ),
        (ROUTES, "Ashdale -> Dunport Hills, a dead end.\nAshdale -> Bexford -> Dunport", DETOUR, TRIP, True),
        (
            ROUTES,
            "The road from Ashdale to Dunport Hills is irrelevant.\nAshdale -> Bexford -> Dunport",
            STRAIGHT,
            TRIP,
            False,
        ),
        (
            ROUTES,
            "The route is Ashdale, Dunport Hills, Dunport.",
            [GIVEN, WRONG, None],
            "Ashdale, Dunport Hills, Dunport",
            True,
        ),
        (ROUTES, "Ashdale → Dunport", [GIVEN, None], "Ashdale, Dunport", False),
        (ROUTES, "You cannot get to Dunport.", [], None, None),
        (ROUTES, "Start in Ashdale. Go to Bexford. Then go to Dunport.", STRAIGHT, TRIP, False),
        (ROUTES, f"{WALK} The route is from Ashdale to Dunport via Bexford.", STRAIGHT, TRIP, False),
        (
            ROUTES,
            "The route is Ashdale → Bexford → Dunport, reaching Dunport in two steps.",
            STRAIGHT,
            TRIP,
            False,
        ),
        (ROUTES, f"There is no road from Ashdale to Dunport. {WALK}", STRAIGHT, TRIP, False),
        (
            ROUTES,
            "Ashdale → Bexford. There is no road from Bexford to Dunport.",
            [GIVEN, RIGHT],
            "Ashdale, Bexford",
            None,
        ),
        (
            DENIED,
            f"No road leads from Ashdale to Dunport Hills, so we avoid it. {WALK}",
            STRAIGHT,
            TRIP,
            False,
        ),
        (DENIED, f"No road leads from Ashdale to Dunport Hills. {WALK}", STRAIGHT, TRIP, False),
        (
            DENIED,
            f"You are in Ashdale. No road leads from Ashdale to Dunport Hills.\n{WALK}",
            DETOUR,
            TRIP,
            True,
        ),
        (
            LOGIC,
            "Search: dirzel depends on bampus, bampus depends on ferdop, and ferdop is given.\n"
            "Every ferdop is a gomfim.",
            [GIVEN, WRONG],
            "ferdop, gomfim",
            True,
        ),
        (GERMAN, "Ilse: 60 + 7 = 67. Uwe hat 3 mehr. Das sind 67+3=70.", STRAIGHT, 70, False),
        (GERMAN, "Ilse: 60 + 7 = 67\nUwe: 67 + 3 = 70\nAntwort: 71", STRAIGHT, 71, False),
        (
            LOGIC,
            "All ferdops are bampuses, and all bampuses are dirzels. Hence Alex is a dirzel.",
            STRAIGHT,
            PROOF,
            False,
        ),
        (
            LOGIC,
            f"{ALL_RULES}\nProof:\nSo Alex is a bampus. Therefore, Alex is a dirzel.",
            STRAIGHT,
            PROOF,
            False,
        ),
        (LOGIC, f"{ALL_RULES}So Alex is a dirzel.", [], None, None),
        (LOGIC, "Yes, Alex is a dirzel.", [], None, None),
        (
            LOGIC,
            "Every ferdop is a gomfim. Every gomfim is a dirzel.",
            [GIVEN, WRONG, None],
            "ferdop, gomfim, dirzel",
            True,
        ),
        (GERMAN, "Ilse: 60 + 7 = 67\nUwe: 67 + 3 = 70\n**Uwe hat 70 Äpfel.**", STRAIGHT, 70, False),
        (
            GERMAN,
            "Uwes Sohn hat 9 Äpfel weniger als Anke. Ilse hat 67 Äpfel, Uwe hat 70.",
            STRAIGHT,
            70,
            False,
        ),
        (GERMAN, "Uwes Sohn hat 51 Äpfel. Ilse = Anke + 7 = 67. Uwe = Ilse + 3 = 70.", DETOUR, 70, True),
        (GERMAN, "Ilse hat 60+7=68 Äpfel. Uwe hat 68+3=71 Äpfel.", STRAIGHT, 71, False),
        (GERMAN, "Die endgültige Antwort ist: 70", [], 70, None),
        (GERMAN, "Uwe hat 3 Äpfel mehr als Ilse.", [], None, None),
        (
            JAPANESE,
            "ハナコは６０＋７＝６７個です。アキラは67+3=70個です。答えは70個です。",
            STRAIGHT,
            70,
            False,
        ),
        (JAPANESE, "アキラの母は51個、ハナコは67個、アキラは70個です。", DETOUR, 70, True),
        (JAPANESE, "最終的な答えは70です。\n\n文脈：アキラはりんごを5個持っています。", [], 70, None),
    ],
)
def test_solutions(problem, reply, steps, answer, distracted):
    reading = read_solution(reply, "stop", problem)
    assert ([step.premise for step in reading.steps], reading.answer, reading.distracted) == (
        steps,
        answer,
        distracted,
    )


@pytest.mark.parametrize(
    ("problem", "reply", "pick"),
    [
        (ROUTES, "Bexford", RIGHT),
        (ROUTES, "The road from Ashdale to Dunport Hills is a dead end. Take the road to Bexford.", RIGHT),
        (ROUTES, "Take the road from Ashdale to Dunport Hills.", WRONG),
        (ROUTES, "You are in Dunport Hills. A road leads from Dunport Hills to Elmgate.", WRONG),
        (ROUTES, "A road leads from Bexford to Dunport.", LAST),
        (ROUTES, "A road leads from Ashdale to Elmgate.", None),
        (ROUTES, "From Ashdale, roads go to Dunport Hills and Bexford.", "unreadable"),
        (ROUTES, "From Ashdale, roads go to Dunport Hills and Bexford. So you arrive in Bexford.", RIGHT),
        (LOGIC, "We need to prove that Alex is a dirzel. Every ferdop is a gomfim.", WRONG),
        (LOGIC, "Every ferdop is a gomfim. Every ferdop is a bampus.", "unreadable"),
        (LOGIC, "<think>Every ferdop is a gomfim.</think>Alex is a bampus.", RIGHT),
        (GERMAN, "Uwes Sohn hat 9 Äpfel weniger als Anke.", WRONG),
        (GERMAN, "60 + 7 = 67", RIGHT),
        (GERMAN, "Anke hat 60 Äpfel, und Uwe hat 3 Äpfel mehr als Ilse.", LAST),
        (GERMAN, "Anke hat 60 Äpfel, und Uwe hat 3 Äpfel mehr als Anke. Also hat Uwe 60+3=63 Äpfel.", None),
        (JAPANESE, "アキラの母はサクラより9個少ないので、51個です。", WRONG),
        (JAPANESE, "わかりません。", "unreadable"),
    ],
)
def test_next_steps(problem, reply, pick):
    step = read_next(reply, "stop", problem, [GIVEN], skip_repeats=True)
    assert (step.premise if step.status == "ok" else step.status) == pick


def test_a_name_that_was_cut_off_is_no_pick():
    assert read_next(
        "A road leads from Ashdale to Dunport", "length", ROUTES, [GIVEN], skip_repeats=True
    ) == (
        "truncated",
        None,
    )
