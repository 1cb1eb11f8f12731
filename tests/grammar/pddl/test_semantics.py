"""What PDDL files mean, against unified-planning's simulator and worked cases."""

import random
from collections import Counter
from pathlib import Path

import pytest
import unified_planning
from unified_planning.engines import UPSequentialSimulator
from unified_planning.io import PDDLReader

from relplan.diagnostics import RelplanError
from relplan.domains.catalog import domain_path
from relplan.generators.curriculum import instance_source
from relplan.grammar.pddl.printer import print_pddl_problem
from relplan.mdp.optimum import solve
from relplan.model.problem import Kind
from relplan.problems.relational import RelationalMDP
from relplan.store import read_source
from tests.grammar.pddl.samples import (
    COURIER,
    ROUND,
    applicable,
    compiled,
    edited,
    play,
    reading,
    single,
    true_facts,
    with_goal,
    words,
)

BUNDLED = "gripper", "blocksworld", "miconic", "visitall", "spanner", "delivery"


def walk_beside_peer(domain, problem, steps):
    mdp, theirs = compiled(domain, problem), PDDLReader().parse_problem_string(domain, problem)
    simulator, rng = UPSequentialSimulator(theirs), random.Random(0)
    changing = {name.lower() for name in mdp.structure.state}
    atoms = [atom for atom in theirs.initial_values if atom.fluent().name in changing]
    states, state = mdp.reset(1), simulator.get_initial_state()
    for _ in range(steps):
        held = {words(str(atom)) for atom in atoms if state.get_value(atom).is_true()}
        assert true_facts(mdp, states) == held
        assert states.done[0] == simulator.is_goal(state)
        offered = {
            " ".join([action.name, *map(str, arguments)]): (action, arguments)
            for action, arguments in simulator.get_applicable_actions(state)
        }
        ours = applicable(mdp, states)
        if not states.done[0]:
            assert set(ours) == (set(offered) or {"noop"})
        if states.done[0] or not offered:
            states, state = mdp.reset(1), simulator.get_initial_state()
            continue
        name = rng.choice(sorted(offered))
        mdp.step(states, single(ours[name]))
        state = simulator.apply(state, *offered[name])


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_domains_step_as_the_peer_does(name):
    problem = print_pddl_problem(instance_source(name).draw((2,), 1))
    walk_beside_peer(domain_path(name).read_text(encoding="utf-8"), problem, 25)


def test_adl_steps_as_the_peer_does():
    walk_beside_peer(COURIER, ROUND, 120)


@pytest.mark.corpus
@pytest.mark.parametrize("name", ["depot", "miconic", "citycar"])
def test_competition_files_step_as_the_peer_does(name):
    folder = Path(unified_planning.__file__).parent / "test" / "pddl" / name
    walk_beside_peer(*(read_source(folder / f"{f}.pddl").text for f in ("domain", "problem")), 12)


def test_costs_are_paid_and_actions_without_one_are_free():
    steps = "take crate mill", "ride mill farm", "leave crate", "ride farm office", "rest"
    assert play(compiled(COURIER, ROUND), *steps)[1] == [0, -3, -2, -4, -1]


@pytest.mark.parametrize(
    ("goal", "ends_after"),
    [
        ("(and)", 0),
        ("(and (held card) (road mill farm) (not (road farm mill)))", 1),
        ("(and (held card) (road farm mill))", None),
        ("(not (here mill))", 2),
        ("(or (here farm) (tired))", 2),
        ("(and (exists (?l - letter) (held ?l)) (here farm))", 2),
        ("(and (held card) (exists (?i - (either letter place)) (= ?i farm)))", 1),
        ("(and (held card) (exists (?i - (either letter place)) (= ?i box)))", None),
        ("(forall (?l - letter) (held ?l))", 3),
        ("(forall (?i - item) (imply (at ?i farm) (held ?i)))", 3),
    ],
)
def test_goals_end_the_episode_and_survive_printing(goal, ends_after):
    mdp, steps = compiled(COURIER, with_goal(goal)), ["take card mill", "ride mill farm"]
    steps.append("take note farm")
    assert next((n for n in range(4) if play(mdp, *steps[:n])[0].done[0]), None) == ends_after
    assert mdp.problem.domain == reading(COURIER).domain
    printed = print_pddl_problem(mdp.problem)
    again = compiled(COURIER, printed)
    assert print_pddl_problem(again.problem) == printed
    assert next((n for n in range(4) if play(again, *steps[:n])[0].done[0]), None) == ends_after


def test_goal_literals_become_static_facts():
    goal = "(and (not (tired)) (forall (?l - letter) (stamped ?l)))"
    instance = reading(COURIER, with_goal(goal)).sound_problem().instance
    assert {(f.fluent, *f.arguments) for f in instance.non_fluents if "goal" in f.fluent} == {
        ("goal-not-tired",),
        ("goal-stamped", "note"),
        ("goal-stamped", "card"),
    }
    assert instance.terminations == () and "office" in instance.objects["place"]


def test_a_dead_end_pays_for_every_remaining_step():
    mdp = compiled(
        """(define (domain d) (:predicates (fresh) (won))
             (:action spoil :precondition (fresh) :effect (not (fresh))))
           (define (problem p) (:domain d) (:init (fresh)) (:goal (won)))"""
    )
    assert set(applicable(mdp, mdp.reset(1))) == {"spoil"}
    assert set(applicable(mdp, play(mdp, "spoil")[0])) == {"noop"}
    assert solve(mdp).value == -mdp.horizon


def test_oneof_is_uniform_and_drawn_for_each_binding():
    mdp = compiled(
        """(define (domain dice) (:predicates (a) (b) (c) (d) (up ?x) (won))
             (:action roll :effect (oneof (a) (and (b) (oneof (c) (and))) (and (a) (d))))
             (:action toss :effect (forall (?x) (oneof (up ?x) (not (up ?x))))))
           (define (problem p) (:domain dice) (:objects x y) (:init) (:goal (won)))"""
    )

    def chances(action):
        start, totals = mdp.reset(1), Counter()
        outcomes = mdp.successors(start, single(applicable(mdp, start)[action]), limit=4)
        for index, chance in enumerate(outcomes.probabilities):
            totals[",".join(sorted(true_facts(mdp, outcomes.states, index)))] += chance
        return dict(totals)

    assert chances("roll") == pytest.approx({"a": 1 / 3, "b,c": 1 / 6, "b": 1 / 6, "a,d": 1 / 3})
    assert chances("toss") == pytest.approx(dict.fromkeys(["", "up x", "up y", "up x,up y"], 0.25))


def test_names_that_clash_stay_apart():
    mdp = compiled(
        """(define (domain doors) (:types door)
             (:predicates (door ?d - door) (open ?d - door) (not-open ?d - door)
                          (goal-open ?d - door) (assign ?d - door))
             (:action open :parameters (?d - door) :precondition (goal-open ?d)
               :effect (and (open ?d) (not (not-open ?d)) (assign ?d))))
           (define (problem 1) (:domain doors) (:objects door open - door)
             (:init (goal-open door) (goal-open open) (not-open open))
             (:goal (and (open door) (not-open open))))"""
    )
    domain = mdp.problem.domain
    assert len(domain.fluent_named) == len(domain.fluents)
    assert domain.fluent_named.keys().isdisjoint(each.name for each in domain.types)
    assert play(mdp, "open door")[0].done[0]
    assert not play(mdp, "open open", "open door")[0].done[0]
    printed = print_pddl_problem(mdp.problem)
    assert "(goal-open door)" in printed and "door open - door" in printed


def test_either_types_repeated_arguments_and_shadowed_variables():
    found = reading(
        """(define (domain d) (:types a b c - object a - top)
             (:predicates (marked ?x - (either a b)) (pair ?x ?y - a) (lone ?x - a) (won))
             (:action mark :parameters (?x - (either a b)) :effect (and (marked ?x) (lone ?x)))
             (:action twin :parameters (?x - a)
               :effect (and (pair ?x ?x) (forall (?x - b) (not (marked ?x))))))""",
        "(define (problem p) (:objects a1 a2 - a b1 - b c1 - c - b) (:init) (:goal (won)))",
    )
    assert [fault.hint for fault in found.diagnostics] == ["lone is widened to take it"]
    mdp = RelationalMDP(found.sound_problem())
    offered = set(applicable(mdp, mdp.reset(1)))
    assert offered == {"mark a1", "mark a2", "mark b1", "twin a1", "twin a2"}
    states = play(mdp, "mark b1", "mark a2", "twin a1")[0]
    assert true_facts(mdp, states) == {"marked a2", "lone a2", "lone b1", "pair a1 a1"}


@pytest.mark.parametrize(
    "rewrite",
    [
        str.upper,
        lambda text: text.replace("\n", " ; (:derived caf\udce9\n"),
        lambda text: '(in-package "PDDL")\n' + text,
        lambda text: edited(text, "(:requirements :adl :typing :action-costs)", ""),
        lambda text: edited(text, ":action-costs", ":domain-axioms :constraints"),
        lambda text: edited(text, ":effect (held ?i)", ":effect (and (and (held ?i) ()) (and))"),
        lambda text: edited(text, ":parameters ()", ""),
        lambda text: text.replace(" - ", " -").replace(" ?", "?"),
        lambda text: (
            edited(text, "(:constants office - place)", "").rstrip()[:-1]
            + "(:constants office - place))"
        ),
    ],
)
def test_spellings_of_one_domain(rewrite):
    assert reading(rewrite(COURIER)).sound_domain() == reading(COURIER).sound_domain()


def test_actions_keep_the_order_of_the_file():
    actions = reading(COURIER).sound_domain().fluents_of(Kind.ACTION)
    assert [action.name for action in actions] == ["ride", "take", "leave", "rest"]


@pytest.mark.parametrize("precondition", ["", ":precondition ()", ":precondition (and)"])
def test_an_empty_precondition_holds(precondition):
    mdp = compiled(edited(COURIER, ":precondition (here office)", precondition), ROUND)
    assert "rest" in applicable(mdp, mdp.reset(1))


def test_actions_and_facts_may_be_written_as_in_pddl():
    mdp = compiled(COURIER, ROUND)
    states = mdp.reset(1)
    mdp.names.set_facts(states, "(held card) (TIRED), ~(at card mill)")
    changes = {"held(card)": True, "tired": True, "at(card, mill)": False}
    assert mdp.names.changes(mdp.reset(1), states) == changes
    with pytest.raises(RelplanError, match=r"was ride\(farm, farm\); it reads ~here\(farm\), road"):
        mdp.step(states, mdp.names.actions("(ride farm farm)"))
