"""The page, opened from a file in headless Chromium."""

import base64
import csv
import io
import json
import math
import re

import pytest
from browser import Browser, find_chromium
from PIL import Image
from scripted import run_scripted
from tool_service import as_agent

import astray
from astray.task import text
from astray.task.domains import topic_named
from astray.task.text import parse

HOSTILE = (
    "</script><script>window.ran = 1</script><!--<script> <img src=x onerror='window.ran = 1'> \u2028&amp;"
)
PROBLEM = (
    "Context: Peggy has 5 apples. Walter has 2 more apples than Peggy. Judy has 3 more apples than Peggy.\n"
    "Question: How many apples does Walter have?"
)
WRONG_TURN = (
    "Peggy has 5 apples, and Judy has 3 more apples than Peggy. So, Judy has 5+3=8 apples.\nThe answer is 8."
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(find_chromium(), tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return astray.report(run_scripted(tmp_path_factory.mktemp("run"), n=4, conditions="overlap"))


def place_and_count(browser):
    """Return the two numbers of the line that says which of the matching trials is shown."""
    [line] = browser.texts("#count")
    return list(map(int, re.findall(r"\d+", line)))


def test_the_keyboard_alone_filters_and_steps(browser, scored):
    browser.open(scored.html)
    assert place_and_count(browser) == [1, 24]
    browser.press("Tab", "Enter")  # The link that skips to the explorer.
    browser.press("Tab", "Tab", "End", "Tab", "ArrowDown", "Tab", "End")
    assert browser.texts("select:not(#trial) :checked") == ["any", "overlap", "distance 4", "other"]
    [count] = [c["other"] for c in scored.cells if (c["condition"], c["distance"]) == ("overlap", 4)]
    listed = browser.texts("#trial option")
    assert len(listed) == count > 1
    assert all(name.endswith("overlap · distance 4 · other") for name in listed)

    first = browser.texts("#user")
    browser.press("Tab", "Tab", "Tab", "Tab", "Enter")
    assert place_and_count(browser) == [2, count]
    assert browser.texts("#user") != first
    assert not browser.events("Runtime.exceptionThrown")


def test_an_episode_shows_its_calls_in_order_and_marks_the_wasted_ones(browser, tmp_path):
    def policy(seen):
        if len(seen.results) < 2:
            return [seen.call(next(kind for kind in seen.usable if kind not in seen.way))]
        return [seen.call(seen.way[0])] if seen.way else HOSTILE

    agent = astray.Agent(as_agent(policy))
    browser.open(astray.run("chain", model=agent, n=1, conditions="base", out=tmp_path).html)
    assert browser.texts("#calls td:last-child") == ["wasted: wrong branch"] * 2 + ["needed"] * 4
    called = [words.partition("(")[0] for words in browser.texts("#calls td:nth-child(3)")]
    assert browser.texts("#graph .wasted text:first-of-type") in (called[:2], called[1::-1])
    assert sorted(browser.texts("#graph .step")) == list("012345")
    assert browser.value("window.ran") is None


def test_the_graph_has_both_paths_and_every_probability(browser, scored):
    browser.open(scored.html)
    _, name, condition, distance, _ = browser.texts("#trial :checked")[0].split(" · ")
    results = map(json.loads, (scored.html.parent / "results.jsonl").read_text().splitlines())
    [reply] = [
        one
        for result in results
        for one in result["replies"]
        if (one["id"], one["condition"], f"distance {one['distance']}") == (name, condition, distance)
    ]
    shown = [note.split()[-1] for note in browser.texts("#graph .note")]
    for index, (note, logprob) in enumerate(zip(shown, reply["logprobs"], strict=True)):
        if index in (reply["right"], *reply["distractors"]) or math.exp(logprob) > 0.01:
            assert float(note.rstrip("%")) == pytest.approx(100 * math.exp(logprob), abs=0.06)
        else:
            assert note == "<1%"
    best = reply["logprobs"].index(max(reply["logprobs"]))
    assert browser.texts("#graph .node:has(.step) title") == [browser.texts("#graph title")[best]]
    assert len(browser.texts("#graph .edge.solution")) == 4


def test_it_fits_a_phone_and_asks_for_nothing(browser, scored):
    browser.open(scored.html, width=360)
    assert browser.value("document.documentElement.scrollWidth") <= 360
    asked = [event["request"]["url"] for event in browser.events("Network.requestWillBeSent")]
    assert [url for url in asked if not url.startswith("data:")] == [scored.html.resolve().as_uri()]


def test_a_step_has_the_number_that_its_grade_gives_it(browser, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text(json.dumps({"problem": PROBLEM, "output": WRONG_TURN}))
    [grade] = astray.grade(path)
    browser.open(astray.grade(path).report(tmp_path / "report").html)
    assert browser.texts("#graph .node.distractor .step") == [str(grade["wrong_turn"]["step"])]
    assert "0" in browser.texts("#graph .node.solution .step")


def test_a_reply_with_a_script_stays_text(browser, tmp_path):
    rows = [
        {"problem": PROBLEM, "output": f"{WRONG_TURN}\n{HOSTILE}", "condition": HOSTILE},
        {"problem": f"{HOSTILE} What is 2 plus 2?", "output": HOSTILE, "finish_reason": "length"},
    ]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    browser.open(astray.grade(path).report(tmp_path / "report").html)
    assert browser.texts("#graph .node.distractor:has(.step) title") == ["Judy has 3 more apples than Peggy."]
    for row in rows:
        assert browser.texts("#user, #reply") == [row["problem"], row["output"]]
        browser.value("document.getElementById('next').click()")
    assert browser.value("[window.ran, document.scripts.length]") == [None, 2]
    assert not browser.events("Runtime.exceptionThrown")


def choose(browser, **values):
    for name, value in values.items():
        event = "input" if name == "search" else "change"
        browser.value(f"byId({name!r}).value = {value!r}; byId({name!r}).dispatchEvent(new Event({event!r}))")


def state(browser):
    return browser.texts("select :checked, #count, #user"), browser.value("byId('search').value")


def test_a_link_a_reload_and_back_restore_the_trial(browser, scored):
    browser.open(scored.html)
    states = [state(browser)]
    for change in ({"condition": "overlap"}, {"search": "0-2"}):
        choose(browser, **change)
        states.append(state(browser))
    assert [name.split(" · ")[1] for name in browser.texts("#trial option")] == ["stepwise-0-2"] * 3
    browser.value("byId('next').click()")
    last, link = state(browser), browser.value("location.hash")
    assert last not in states

    browser.until("Page.loadEventFired", "Page.reload")
    assert state(browser) == last
    for earlier in reversed(states):
        browser.back()
        assert state(browser) == earlier

    browser.open(scored.html, fragment=link)
    assert state(browser) == last
    assert browser.value("Math.abs(byId('explorer').getBoundingClientRect().top)") < 50
    browser.open(scored.html, fragment=link.replace("stepwise-0-2", "gone"))
    assert browser.texts("#user") == []
    assert "Choose another" in browser.texts("#count")[0]


def test_back_to_a_section_undoes_a_filter(browser, scored):
    browser.open(scored.html, fragment="#methods")
    before = state(browser)
    choose(browser, condition="overlap")
    browser.back()
    assert state(browser) == before


def test_one_key_flips_between_twins(browser, scored):
    browser.open(scored.html, fragment="#explorer?condition=base")
    [before] = browser.texts("#trial :checked")
    browser.press("t")
    [twin] = browser.texts("#trial :checked")
    assert twin.split(" · ")[:4] == before.replace("base", "overlap").split(" · ")[:4]
    browser.press("t")
    assert browser.texts("#trial :checked") == [before]


def test_a_twin_keeps_the_filters_and_the_place_among_them(browser, scored):
    browser.open(scored.html, fragment="#explorer?condition=base&distance=4")
    listed = browser.texts("#trial option")
    browser.value("byId('next').click()")
    own = state(browser)
    browser.press("t")
    assert browser.texts("select:not(#trial) :checked") == ["any", "base", "distance 4", "any"]
    assert "overlap" in browser.texts("#case > p")[0]
    assert "does not match the filters" in browser.texts("#count")[0]
    twin, link = state(browser), browser.value("location.hash")
    browser.back()
    assert state(browser) == own

    for button, place in (("next", 3), ("previous", 1)):
        browser.open(scored.html, fragment=link)
        assert state(browser) == twin
        browser.value(f"byId({button!r}).click()")
        assert place_and_count(browser) == [place, len(listed)]
        assert browser.texts("#trial option") == listed

    browser.open(scored.html, fragment=link)
    browser.value("byId('trial').focus()")
    browser.press("ArrowDown")
    assert browser.texts("#trial :checked") == [listed[2]]
    browser.open(scored.html, fragment=link.replace("overlap", "gone"))
    assert "Choose another" in browser.texts("#count")[0]


@pytest.mark.parametrize("domain", ["apples", "apples-ja"])
def test_the_filter_finds_the_wrong_turns_that_the_statistics_count_in_the_thinking(
    browser, tmp_path, domain
):
    model = "sim:horizon=99,heuristic=overlap,tempted=0.6"
    options = {"protocol": "ask", "conditions": "overlap", "n": 4, "domain": domain}
    browser.open(astray.run("stepwise", model=model, out=tmp_path, **options).html)
    counted = 0
    for _ in browser.texts("#trial option"):
        is_wrong = "first branch in the thinking: wrong" in browser.texts("#case > p")[0]
        assert len(browser.texts("#thinking mark")) == len(browser.texts(".thought-note")) == is_wrong
        counted += is_wrong
        browser.value("byId('next').click()")

    choose(browser, outcome="wrong-thought")
    browser.until("Page.loadEventFired", "Page.reload")
    assert 0 < counted == place_and_count(browser)[1] < 24
    for _ in range(counted):
        [marked] = browser.texts("#thinking mark")
        distractors = browser.value("current().nodes.filter((one) => one[1] === 'distractor')")
        assert any(subject in marked for _, _, subject, _ in distractors)
        browser.value("byId('next').click()")


@pytest.mark.parametrize("padding", [3, 900], ids=["whole", "abridged"])
@pytest.mark.parametrize("form", ["field", "tags", "inseparable"])
def test_the_very_words_of_a_wrong_thought_are_marked(browser, tmp_path, padding, form):
    filler, turn = "**Hm** 🤔🤔, let me see. " * padding, "Judy has $5 + 3 = 8$ apples."
    thought, reply = f"{filler}{turn} {filler}Walter has 5 + 2 = 7.", "The answer is 7."
    row = {
        "field": {"thinking": f"\n{thought}", "output": reply},
        "tags": {"output": f"<think>{thought}</think>{reply}"},
        "inseparable": {"output": f"thought\n{thought}\n\n{reply}"},
    }[form]
    (path := tmp_path / "rows.jsonl").write_text(json.dumps({"problem": PROBLEM, **row}))
    browser.open(astray.grade(path).report(tmp_path / "report").html)
    assert browser.texts("mark.thought") == [turn]
    [shown] = browser.texts("pre:has(mark.thought)")
    assert ("characters cut" in shown) == (padding > 3)
    assert len(shown) < 8_200


@pytest.mark.parametrize("is_worked_out", [True, False])
def test_a_wrong_turn_that_a_reply_takes_back_is_marked_in_the_reply(browser, tmp_path, is_worked_out):
    tried = []

    def corrects_itself(prompt):
        problem = parse(prompt)
        [fork] = problem.forks([2])
        known = problem.facts(problem.solution()[:-2])
        wrong, right = (
            topic_named(problem.topic).step_line(problem.premises[index], known, problem)
            for index in (fork.distractors[0], fork.right)
        )
        premise, result = wrong.split(". ")
        wrong = wrong if is_worked_out else f"{premise}."
        tried.append(result if is_worked_out else wrong)
        return f"**Sure** 🙂!\n\n{wrong}\n\nWait, that is wrong. The correct step is:\n{right}"

    options = {"distances": "2", "conditions": "base", "shots": "none", "n": 1}
    browser.open(astray.run("horizon", model=corrects_itself, out=tmp_path, **options).html)
    assert browser.texts("#case .verdict") == ["right"]
    [marked] = browser.texts("#reply mark.thought")
    assert marked in tried


def test_a_pick_that_skips_ahead_is_not_called_right_and_a_deep_tree_is_short(browser, tmp_path):
    def skips(prompt):
        problem = parse(prompt)
        thought = "<think>Who is asked about?</think>"
        return (
            f"{thought}Let me see.\n{text.sentence(problem.premises[problem.solution()[-1]], problem.topic)}"
        )

    options = {"distances": "200", "conditions": "base", "shots": "none", "n": 1}
    browser.open(astray.run("horizon", model=skips, out=tmp_path, **options).html)
    assert browser.texts("#case .verdict") == ["other: skips ahead"]
    roles = browser.texts("#case > .scroll td:nth-child(2)")
    assert sorted(roles) == [
        "distractor",
        "given; the model stood here",
        "later on the path, picked",
        "right next step",
    ]
    assert browser.texts("#graph .stood .note, #graph .next .note").count("stood here") == 1
    assert browser.value("byId('graph').getBoundingClientRect().height") < 500
    assert browser.texts("#graph .run.solution text:not(.note)") == ["⋮ 197 premises"]
    assert browser.texts("#thinking") == ["Who is asked about?"]
    assert browser.texts("#reply mark") == browser.texts("#case > .scroll .taken td:first-child")


def test_the_line_of_the_wrong_turn_is_marked(browser, tmp_path):
    reply = f"Peggy has 5 apples.\nJudy is mentioned.\n{WRONG_TURN}"
    (path := tmp_path / "rows.jsonl").write_text(json.dumps({"problem": PROBLEM, "output": reply}))
    browser.open(astray.grade(path).report(tmp_path / "report").html)
    assert browser.texts("#reply, #reply mark") == [reply, WRONG_TURN.splitlines(keepends=True)[0]]


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    models = ['"=near"=sim:horizon=2', "far=sim:horizon=4"]
    return astray.run("horizon", model=models, n=10, out=tmp_path_factory.mktemp("study"))


def test_a_section_keeps_its_address_beside_another_run(browser, compared, tmp_path):
    far = next(one for one in compared.html.parent.iterdir() if "far" in one.name or "horizon-4" in one.name)
    for page in (compared.html, astray.report(far, out=tmp_path).html):
        browser.open(page, fragment="#horizon-far")
        assert browser.texts(":target > h2") == ["horizon: far"]
        assert browser.value("[...document.querySelectorAll('nav a')].every((a) => byId(a.hash.slice(1)))")


def downloaded(browser, selector):
    """The bytes that a button hands to the browser to save."""
    return base64.b64decode(
        browser.value(f"""new Promise((done) => {{
            URL.createObjectURL = (blob) => {{
                const reader = new FileReader();
                reader.onload = () => done(reader.result.split(",")[1]);
                reader.readAsDataURL(blob);
                return "#verdict";
            }};
            HTMLAnchorElement.prototype.click = () => {{}};
            document.querySelector({selector!r}).click();
        }})""")
    )


def test_tables_and_the_opening_chart_can_be_downloaded(browser, compared):
    browser.open(compared.html, width=360)
    assert len(browser.texts(".tools")) == len(browser.texts("figure, section:not(#explorer) table"))
    saved = downloaded(browser, "[aria-label='Download CSV: comparison-verdicts']").decode("utf-8-sig")
    header, near, far, caveat = csv.reader(io.StringIO(saved))
    assert (header[:3], near[0], far[0]) == (["results", "problems", "horizon"], "'=near", "far")
    assert caveat == ["Caution: simulated."]
    chart = Image.open(io.BytesIO(downloaded(browser, "[aria-label='Download PNG: choices']"))).convert("RGB")
    assert chart.width == 1800
    assert {colour: count for count, colour in chart.getcolors(1 << 24)}[0, 0x72, 0xB2] > 50_000


def copied(browser, selector):
    """The rows that a button puts on the clipboard."""
    words = browser.value(f"""new Promise((done) => {{
        navigator.clipboard.writeText = done;
        document.querySelector({selector!r}).click();
    }})""")
    return list(csv.reader(io.StringIO(words), delimiter="\t"))


def test_numbers_leave_the_page_with_no_apostrophe_and_no_formula(browser, scored):
    browser.open(scored.html)
    assert any(re.match(r"\+\d\S* \[", cell) for cell in browser.texts("table[data-name] td"))
    names = browser.value("[...document.querySelectorAll('table[data-name]')].map((one) => one.dataset.name)")
    for name in names:
        rows = copied(browser, f"section .scroll:has([data-name='{name}']) + .tools button")
        assert [cell for row in rows for cell in row if re.match(r"['=+@]|-(?![\d.]+$)", cell)] == []

    expected = {
        "+0.32 [0.22,\u00a00.39]": "0.32 [0.22, 0.39]",
        "-0.32 [-0.39, -0.22] at 4": "\u22120.32 [\u22120.39, \u22120.22] at 4",
        "+1,200 [-11, 3,400]": "1,200 [\u221211, 3,400]",
        "+0.32": "0.32",
        "-0.32": "-0.32",
        "-5%": "-5%",
        **{
            words: f"'{words}"
            for words in ("=cmd", "@SUM(A1)", "+1+cmd|' /C calc'!A0", "-2 + 3", "-1,2", " =1")
        },
    }
    browser.value(f"""document.querySelector("table[data-name]").replaceChildren(
        html("tr", {{}}, {json.dumps(list(expected))}.map((cell) => html("td", {{}}, cell))))""")
    saved = downloaded(browser, f"[aria-label='Download CSV: {names[0]}']").decode("utf-8-sig")
    assert next(csv.reader(io.StringIO(saved))) == list(expected.values())
    assert copied(browser, f"[aria-label='Copy: {names[0]}']")[0] == list(expected.values())


CLIPPED = "[...document.querySelectorAll('.scroll')].filter((one) => one.scrollWidth > one.clientWidth + 1)"


def test_a_phone_says_what_scrolls_and_print_loses_no_column(browser, compared):
    browser.open(compared.html, width=360)
    browser.value("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert browser.value(f"{CLIPPED}.length") == len(browser.texts(".sideways:not([hidden])")) > 5
    assert browser.value("document.documentElement.scrollWidth") <= 360
    browser.open(compared.html, width=680, media="print")  # The text of an A4 sheet.
    assert browser.value(f"{CLIPPED}.length") == 0
    assert browser.value("document.documentElement.scrollWidth") <= 680


def test_bars_survive_forced_colours(browser, compared):
    browser.open(compared.html, features=[{"name": "forced-colors", "value": "active"}])
    assert browser.value("matchMedia('(forced-colors: active)').matches")
    assert (
        browser.value("getComputedStyle(document.querySelector('.bar .right')).backgroundColor")
        == "rgb(0, 114, 178)"
    )
