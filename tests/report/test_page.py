"""The report, as text and in a browser."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from relplan.explain.episodes import simulate
from relplan.explain.grounds import learned
from relplan.generators.curriculum import instance_source
from relplan.generators.files import generate
from relplan.modsel.modules import load_modules
from relplan.problems.features import feature_value
from relplan.problems.relational import RelationalMDP, load
from relplan.report.page import make_report
from tests.explain.runs import (
    GRIPPER_RULES,
    Teacher,
    gripper_teacher,
    orchard_file,
    orchard_run,
    rules_of,
    run,
    trees,
)

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
needs_browser = pytest.mark.skipif(not BROWSER, reason="there is no chromium on PATH")
MARKUP = "</script><img src=x>$\\oops$ & {{ 1 }}"
HELPERS = """
const all = (selector) => [...document.querySelectorAll(selector)];
const litNames = () => all("#scene .lit").map((node) => node.dataset.name);
const type = (id, text) => { byId(id).value = text; byId(id).dispatchEvent(new Event("input")); };
"""


def in_browser(page, script, folder, address=""):
    """What the body of a JavaScript function returns, once the page has run."""
    probe = f"""<script>{HELPERS}
    document.body.dataset.answer = JSON.stringify((() => {{ {script} }})());</script></body>"""
    path = folder / "probed.html"
    path.write_text(page.replace("</body>", probe), encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={folder / 'profile'}", "--enable-logging=stderr", "--dump-dom"]
    command = [BROWSER, *flags, path.as_uri() + address]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    assert not re.findall(r".*:CONSOLE.*", done.stderr)
    return json.loads(html.unescape(re.search(r'data-answer="([^"]*)"', done.stdout)[1]))


@pytest.fixture(scope="module")
def orchard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orchard")
    instance = generate(orchard_file(), [12], out=folder, generator=trees).files[0]
    mdp = load(orchard_file(), instance)
    named = replace(mdp.problem, instance=replace(mdp.problem.instance, name=MARKUP))
    return mdp, make_report(orchard_run(), RelationalMDP(named)).html


def test_the_page_needs_no_network_and_names_stay_text(orchard):
    page = orchard[1]
    assert not re.search(r"https?:|<link|@import", page)
    assert [each[:5] for each in re.findall(r'<img src="([^"]*)"', page)] == ["data:"] * 2
    assert MARKUP not in page
    assert html.escape(MARKUP) in page
    assert "where x is ripe" in page


@needs_browser
def test_stepping_searching_and_lighting_up(orchard, tmp_path):
    mdp, page = orchard
    script = """
    byId("next").click(); byId("next").click(); byId("next").click(); byId("back").click();
    const wet = all("#legend [data-feature]").find((each) => each.dataset.feature === "wet");
    wet.click();
    const lit = litNames();
    wet.click();
    const rows = () => all("#features tbody tr").filter((row) => row.offsetParent)
      .map((row) => row.textContent);
    const before = rows().length;
    type("search", "RIPE");
    return {
      lit, unlit: litNames(), before, found: rows(), clock: byId("clock").textContent,
      taken: all("#decision .taken td")[0].textContent, nodes: all("#scene .node").length,
      links: all("#scene .link").length, title: all("#episode h2")[0].textContent,
      images: all("img").map((image) => image.getAttribute("src").slice(0, 5)),
    };"""
    seen = in_browser(page, script, tmp_path)
    steps = simulate(orchard_run(), mdp).steps
    state = mdp.reset(1)
    for step in steps[:2]:
        mdp.names.set_facts(state, step.facts)
    assert seen["clock"] == "step 3 of 10"
    assert seen["lit"] == [*feature_value("wet", mdp, state=state).members] != []
    assert seen["unlit"] == []
    assert [seen["taken"]] == ([*steps[2].action] or ["nothing"])
    assert (seen["nodes"], seen["links"]) == (12, 12)
    assert 0 < len(seen["found"]) < seen["before"]
    assert all("ripe" in row for row in seen["found"])
    assert MARKUP in seen["title"]
    assert seen["images"] == ["data:"] * 2


@needs_browser
def test_a_grid_opens_at_the_feature_in_its_address(tmp_path):
    features = ["TARGET", "#NEIGHBOR.TARGET"]
    policy = Teacher(instance_source("wildfire"), (3,), features, lambda mdp: lambda *_: 0)
    rules, mdp = rules_of("", policy.vocabulary), load("wildfire", 1, horizon=3)
    page = make_report(policy, mdp, rules=rules).html
    script = """return all("#scene .node").map((node) =>
        [node.dataset.name, node.getAttribute("transform"), node.lastChild.textContent]);"""
    cells = in_browser(page, script, tmp_path, "#step=2&feature=%23NEIGHBOR.TARGET")
    counts = feature_value("#NEIGHBOR.TARGET", mdp).values
    assert {name: float(badge) for name, _, badge in cells} == counts
    assert ["(x3, y2)", "translate(200 100)"] in [cell[:2] for cell in cells]


def test_a_pddl_episode_has_links_that_change():
    policy = gripper_teacher()
    page = make_report(policy, rules=rules_of(GRIPPER_RULES, policy.vocabulary)).html
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    links = {link["name"]: link["frames"] for link in data["links"]}
    assert "goal reached" in data["ending"]
    assert sorted(links["at"][-1]) == sorted(links["goal-at"][0]) != sorted(links["at"][0])
    assert "3 rules keep 100%" in page


def test_the_command_shows_given_rules_and_keeps_what_is_there(tmp_path):
    out, rules = tmp_path / "page.html", tmp_path / "rules"
    rules.write_text("rules version 1; do pick(t); where t is shaded")
    assert run("report", orchard_run("paper"), "--out", out, "--rules", rules).exit_code == 0
    page = out.read_text(encoding="utf-8")
    assert "where x is shaded" in page
    assert page.count("<tr data-feature") >= len(learned(orchard_run("paper")).features)
    assert "already exists" in run("report", orchard_run("paper"), "--out", out).stderr
    assert out.read_text(encoding="utf-8") == page


def test_a_modules_run_shows_its_figures(tmp_path):
    folder = tmp_path / "run"
    load_modules(Path(__file__).parents[1] / "stored/modules-1/sysadmin.safetensors").save(folder)
    assert run("report", folder).exit_code == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    shown = re.findall(r'<img src="data:image/png[^"]*" alt="(\w+)"', page)
    assert shown == ["returns", "assignment", "partitions"]
    assert "takes no instances" in run("report", folder, 1, "--force").stderr
