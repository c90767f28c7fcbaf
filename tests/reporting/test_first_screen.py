"""What a reader sees of the page in a real browser, before scrolling."""

import re

import pytest
from browser import Browser, find_chromium

import astray
from astray.reporting.opening import opening_of

SIM = "sim:horizon=2,heuristic=overlap"
FORKS = {"n": 20, "conditions": "overlap", "max_distance": 4, "progress": False}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(find_chromium(), tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def first_screen(browser, report):
    """Return the text of the opening that ends within 720 pixels, and whether the three curves do."""
    browser.open(report.html, width=1280)
    seen = "[...document.querySelectorAll('#verdict > p:not(.quiet), #verdict img')].filter(%s).map(%s)"
    parts = browser.value(
        seen % ("one => one.getBoundingClientRect().bottom <= 720", "one => one.alt || one.innerText")
    )
    return " ".join(parts), any("curves" in part for part in parts)


def test_it_opens_with_the_finding_the_next_step_and_the_three_curves(browser, tmp_path):
    models = [f"Swayed={SIM}", "Steady=sim:horizon=2"]
    report = astray.run("horizon", model=models, out=tmp_path / "pair", **FORKS)
    words, has_curves = first_screen(browser, report)
    for part in (
        "Measured: how many steps ahead",
        "Both look about 2.4",
        "Swayed is swayed by the goal's name",
        "Next:",
    ):
        assert part in words
    assert words.index("“Alice's mother”") < words.index("100% of the time")
    assert has_curves
    assert browser.value("document.title") == "Swayed and Steady: horizon (pair) – astray"


def test_the_three_curves_are_the_shares_of_wrong_turns(tmp_path, no_pages):
    report = astray.run("horizon", model=SIM, out=tmp_path, **FORKS)
    [axes] = opening_of(report._summary).picture.draw().axes
    curves = {line.get_label(): dict(line.get_xydata().round(6).tolist()) for line in axes.lines[:3]}
    sides = {"overlap": "cue on the wrong turn", "base": "no cue", "overlap:right": "cue on the right step"}
    for cell in report.cells:
        drawn = curves[sides[cell["condition"]]][cell["distance"]]
        assert drawn == pytest.approx(1 - cell["success"]["value"], abs=1e-6)


def test_free_solutions_open_with_their_result(browser, tmp_path):
    models = [f"One={SIM}", "Other=sim:horizon=1"]
    report = astray.run("chain", model=models, n=10, conditions="base", out=tmp_path, progress=False)
    words, _ = first_screen(browser, report)
    assert "gets the answer right in 100%" in words
    assert f"takes a wrong turn in {report.cells[1]['ratio']:.0%}" in words
    assert not re.search("[Hh]orizon(?!=)|ahead", words)


def test_each_domain_has_its_name_on_its_section_and_figures(browser, tmp_path):
    report = astray.run("horizon", model=f"M={SIM}", domain="apples,code", out=tmp_path, **FORKS | {"n": 2})
    browser.open(report.html)
    sections = "[...document.querySelectorAll('section[id^=horizon]')]"
    titles = browser.value(f"{sections}.map(one => one.querySelector('h2').innerText)")
    assert titles == ["horizon: M, domain apples", "horizon: M, domain code"]
    figures = browser.value(f"{sections}.map(one => one.querySelector('figure').dataset.name)")
    assert figures == ["horizon-1-apples-success", "horizon-2-code-success"]
    assert "M, code" in report._sections[1].pictures[0].draw().axes[0].get_title()
