"""Small runs, trained once for all the tests that study them."""

import functools
import tempfile
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

from relplan.cli.app import app
from relplan.diagnostics import Source
from relplan.dl.parser import parse_feature
from relplan.explain.rules.reader import RulesFile
from relplan.generators.builder import InstanceBuilder
from relplan.generators.curriculum import instance_source
from relplan.generators.files import instance_text
from relplan.grl.policy import LearnedPolicy, Provenance, Scorer
from relplan.grl.training import train
from relplan.mdp.structure import vocabulary_of

# Only `ripe` decides. All the other fluents are decoys.
ORCHARD = """
domain orchard {
    types { tree : object; };
    pvariables {
        TALL(tree) : { non-fluent, bool, default = false };
        NEAR(tree, tree) : { non-fluent, bool, default = false };
        ripe(tree) : { state-fluent, bool, default = false };
        shaded(tree) : { state-fluent, bool, default = false };
        wet(tree) : { state-fluent, bool, default = false };
        windy : { state-fluent, bool, default = false };
        pick(tree) : { action-fluent, bool, default = false };
    };
    cpfs {
        ripe'(?t) = Bernoulli(0.25);
        shaded'(?t) = Bernoulli(0.5);
        wet'(?t) = if (wet(?t)) then Bernoulli(0.7) else Bernoulli(0.2);
        windy' = Bernoulli(0.5);
    };
    reward = sum_{?t : tree} [pick(?t) * (2 * ripe(?t) - 1)];
}
""".lstrip()
QUICK = {"phases": 3, "pool": 100}
_FOLDER = tempfile.TemporaryDirectory()


def trees(rng, count):
    build = InstanceBuilder()
    names = build.objects("tree", count, "t")
    for name in names:
        build.non_fluent("NEAR", name, names[rng.integers(count)])
        if rng.random() < 0.5:
            build.non_fluent("TALL", name)
    return build.instance(horizon=10)


@functools.cache
def orchard_file():
    path = Path(_FOLDER.name, "orchard.rddl")
    path.write_text(ORCHARD)
    return path


def orchard_run(method="default"):
    return _trained(method)


@functools.cache
def _trained(method):
    out = Path(_FOLDER.name, method)
    options = {"settings": QUICK, "steps": 6000} if method == "default" else {"steps": 6000}
    train(
        orchard_file(), generator=trees, sizes=[4, 6], out=out, method=method, threads=1, **options
    )
    return out


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def rules_of(text, vocabulary):
    return RulesFile(Source("my.rules", f"rules version 1\n{text}")).for_domain(vocabulary)


class Teacher(LearnedPolicy):
    """Stands in for a network, so that a test knows what the policy really relies on."""

    method = "scripted"

    def __init__(self, source, sizes, features, score):
        vocabulary = vocabulary_of(source.domain)
        texts = {str(size): instance_text(source.draw((size,), 0)) for size in sizes}
        parsed = tuple(parse_feature(text, vocabulary) for text in features)
        super().__init__(vocabulary, parsed, Provenance(source.domain.at.source.text, texts))
        self._score = score

    def stored(self):
        raise NotImplementedError

    restored = stored

    def _bind(self, mdp):
        score = self._score(mdp)

        class Scripted(Scorer):
            def score(self, values, states, legal):
                return np.where(legal, score(values, states, legal), -np.inf).astype(np.float32)

        return Scripted(self.program, mdp)


def orchard_teacher(weights):
    """A tree's score is a weighted sum of features, and doing nothing scores 0.5."""

    def score(values, states, legal):
        own = np.tensordot([*weights.values()], values[("tree",)], 1)
        return np.vstack([np.full(len(states), 0.5), own])

    source = instance_source(orchard_file(), generator=trees)
    return Teacher(source, (4, 6), weights, lambda mdp: score)


GRIPPER_RULES = """
do drop(ball, room, hand)
  where (ball, room, hand) is holds[object,object,object](goal-at, 1, 2)
do pick(ball, room, hand)
  where ball is not (goal-at <= at)
do move(here, there)
  where there is not at-robby
"""


def gripper_teacher():
    source = instance_source("gripper")
    rules = rules_of(GRIPPER_RULES, vocabulary_of(source.domain))

    def score(mdp):
        rank = rules.scorer(mdp)
        return lambda values, states, legal: rank(states, np.zeros((0, len(states)), "i4"), legal)

    return Teacher(source, (3, 5), [*map(str, rules.features)], score)
