"""One episode as data for the page: each step's choices, facts and feature values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from relplan.dl.evaluator import Evaluator
from relplan.dl.interpretation import Interpretation
from relplan.dl.sorts import sort_name
from relplan.dl.syntax import Feature
from relplan.explain.arguments import choices_of, elements_of
from relplan.explain.decisions import best_options
from relplan.explain.episodes import Stepper
from relplan.explain.grounds import Grounds
from relplan.explain.scrambling import Group, Scrambler
from relplan.grl.policy import Reals
from relplan.mdp.interface import NOTHING, States
from relplan.problems.relational import RelationalMDP
from relplan.problems.settings import settings_text
from relplan.report.scene import Scene

_MOST_STEPS = 100
_MOST_NODES = 400
# Keeps the page to a few megabytes.
_MOST_VALUES = 600_000
_BEST_NODES, _BEST_CELLS = 18, 40
_OPTIONS = 4


def stage(grounds: Grounds) -> RelationalMDP:
    """The first given instance if it can be drawn, or the stored one that draws best."""

    def misfit(mdp: RelationalMDP) -> float:
        scene = Scene(Interpretation(mdp.structure))
        return float(
            abs(np.log((1 + len(scene.names)) / (_BEST_CELLS if scene.grid else _BEST_NODES)))
        )

    for mdp in grounds.given:
        if len(Scene(Interpretation(mdp.structure)).names) <= _MOST_NODES:
            return mdp
    return min(map(RelationalMDP, grounds.stored.values()), key=misfit)


def replay(
    grounds: Grounds, scrambler: Scrambler, groups: Sequence[Group], features: Sequence[Feature]
) -> dict[str, Any]:
    """`groups` may give reasons. `features` get values, in this order, while there is room."""
    mdp = stage(grounds)
    scorer, stepper = grounds.policy.scorer(mdp), Stepper(grounds.policy, mdp, grounds.seed)
    scene = Scene(scorer.evaluator.interpretation)
    nodes_of = _nodes_of_choices(scene)
    visited = []
    steps: list[dict[str, Any]] = []
    while not stepper.is_over and len(steps) < _MOST_STEPS:
        visited.append(stepper.states)
        rounds = [*best_options(scorer, stepper.states, scrambler, groups, _OPTIONS)]
        step = stepper.take()
        steps.append(
            {
                "action": settings_text(step.action, "nothing"),
                "nodes": [n for each in rounds for n in nodes_of.get(each[0].choice, [])],
                "reward": f"{step.reward:z.6g}",
                "total": f"{stepper.episode().total:z.6g}",
                "changes": settings_text(step.facts, "nothing"),
                "rounds": [[option.to_json() for option in options] for options in rounds],
            }
        )
    states = States.concatenate([*visited, stepper.states])

    shown, room = [], _MOST_VALUES
    for feature in dict.fromkeys([*scene.marks, *features]):
        room -= scene.world.size(feature.sort) * (1 if feature.static else len(states))
        if room >= 0 or feature in scene.marks:
            shown.append(feature)
    evaluator = Evaluator(shown, mdp.structure)
    values = {
        str(feature): {
            "sort": sort_name(sort),
            "bit": feature.kind == "bit",
            "frames": _frames(own),
        }
        for sort, block in evaluator(states).items()
        for feature, own in zip(evaluator.program.by_sort[sort], block, strict=True)
    }
    sorts = {
        sort_name(sort): {"names": scene.world.element_names(sort), "nodes": scene.nodes(sort)}
        for sort in dict.fromkeys(feature.sort for feature in shown)
    }
    sizes = (f"size {size}" for size, stored in grounds.stored.items() if stored is mdp.problem)
    ending = stepper.episode().summary + ", where the page stops" * (not stepper.is_over)
    return {
        "instance": next(sizes, mdp.name),
        "steps": steps,
        "ending": ending,
        "values": [*values.items()],
        "sorts": [*sorts.items()],
        "marks": [{"name": str(atom), "fixed": atom.static} for atom in scene.marks],
        **scene.to_json(states),
    }


def _nodes_of_choices(scene: Scene) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {NOTHING: []}
    for action, sort in scene.world.sorts.of_action.items():
        nodes, elements = scene.nodes(sort), elements_of(scene.world, action, (*range(len(sort)),))
        choices = choices_of(scene.world, action).tolist()
        found |= {choice: nodes[at] for choice, at in zip(choices, elements, strict=True)}
    return found


def _frames(values: Reals) -> list[list[float | str]]:
    """From [elements, states]. There is one frame where none differs."""
    frames = values.T[:1] if (values == values[:, :1]).all() else values.T
    return [[*map(_number, frame)] for frame in frames.tolist()]


def _number(value: float) -> float | str:
    if value.is_integer():
        return int(value)
    return float(f"{value:.3g}") if np.isfinite(value) else str(value).replace("inf", "∞")
