"""Small PDDL files, and ways to look at what they become."""

import re

import numpy as np

from relplan.diagnostics import Source
from relplan.grammar.pddl.reader import read_pddl
from relplan.mdp.interface import Actions
from relplan.problems.relational import RelationalMDP

# Subtypes, a constant, equality, quantifiers, conditional effects, and an atom deleted and added.
COURIER = """\
(define (domain courier)
  (:requirements :adl :typing :action-costs)
  (:types letter parcel - item item place)
  (:constants office - place)
  (:predicates (road ?a ?b - place) (here ?a - place) (at ?i - item ?a - place)
               (held ?i - item) (stamped ?i - item) (tired))
  (:functions (length ?a ?b - place) - number (total-cost) - number)
  (:action ride
    :parameters (?a ?b - place)
    :precondition (and (here ?a) (or (road ?a ?b) (= ?b office)))
    :effect (and (not (here ?a)) (here ?b) (increase (total-cost) (length ?a ?b))
                 (forall (?i - item) (when (held ?i) (and (not (at ?i ?a)) (at ?i ?b))))
                 (when (exists (?p - parcel) (held ?p)) (tired))))
  (:action take
    :parameters (?i - item ?a - place)
    :precondition (and (here ?a) (at ?i ?a) (not (held ?i))
                       (imply (tired) (forall (?p - parcel) (not (held ?p)))))
    :effect (held ?i))
  (:action leave
    :parameters (?i - item)
    :precondition (held ?i)
    :effect (and (not (held ?i)) (increase (total-cost) 2)))
  (:action rest
    :parameters ()
    :precondition (here office)
    :effect (and (not (tired)) (increase (total-cost) 1)
                 (forall (?l - letter) (when (at ?l office) (stamped ?l))))))
"""
ROUND = """\
(define (problem round) (:domain courier)
  (:objects mill farm - place note card - letter crate box - parcel)
  (:init (here mill) (road mill farm) (road office mill) (road farm farm)
         (at note farm) (at card mill) (at crate mill) (at box office)
         (= (length mill farm) 3) (= (length office mill) 5) (= (length farm farm) 1)
         (= (length mill office) 7) (= (length farm office) 4) (= (length office office) 0)
         (= (length mill mill) 0) (= (length farm mill) 3) (= (length office farm) 4)
         (= (total-cost) 0))
  (:goal (and (stamped note) (at crate office) (not (held crate))))
  (:metric minimize (total-cost)))
"""


def edited(text, old, new):
    assert text.count(old) == 1, old
    return text.replace(old, new)


def with_goal(goal):
    return edited(ROUND, "(and (stamped note) (at crate office) (not (held crate)))", goal)


def reading(domain, *problems):
    return read_pddl(Source("d.pddl", domain), [Source("p.pddl", text) for text in problems])


def compiled(domain, *problems):
    return RelationalMDP(reading(domain, *problems).sound_problem())


def words(name):
    """`move(a, b)` as "move a b"."""
    return " ".join(re.findall(r"[^(), ]+", name)).lower()


def applicable(mdp, states):
    choices = np.flatnonzero(mdp.legal(states)[:, 0])
    return {words(mdp.choice_name(choice)): choice for choice in choices}


def single(choice):
    return Actions(np.array([[choice]], np.int32))


def play(mdp, *actions):
    """The state after the actions, and each one's reward."""
    states = mdp.reset(1)
    return states, [mdp.step(states, single(applicable(mdp, states)[a]))[0] for a in actions]


def true_facts(mdp, states, episode=0):
    objects = mdp.structure.objects
    return {
        " ".join([name.lower(), *(objects[index] for index in row)])
        for name, table in mdp.structure.state.items()
        for offset, row in enumerate(table.arguments)
        if states.flags[table.first_row + offset, episode]
    }
