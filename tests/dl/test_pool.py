from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pytest

from relplan.diagnostics import RelplanError
from relplan.dl import syntax as dl
from relplan.dl.evaluator import Evaluator
from relplan.dl.language import language_of
from relplan.dl.parser import parse_feature
from relplan.dl.pool import enumerate_pool, grow_pool
from relplan.dl.rules import FAMILIES, FULL
from relplan.dl.sampling import sample_states
from relplan.dl.sorts import GLOBAL
from relplan.generators.curriculum import instance_source
from relplan.problems.relational import RelationalMDP
from tests.dl.worlds import (
    ACTION,
    FIXED,
    NETWORK,
    RICH,
    RICH_SIZES,
    STATE,
    random_world,
    vocabulary,
)


def samples_of(vocabulary, *sizes, batch=20, density=0.3):
    worlds = (random_world(vocabulary, s, batch, seed, density) for seed, s in enumerate(sizes))
    return [(world.structure, world.states, world.chosen) for world in worlds]


NETWORKS = samples_of(NETWORK, {"computer": 5}, {"computer": 12}, batch=70)


def denotations(terms, samples):
    """Each term's sort and values, or None if they are all the same."""
    values = defaultdict(list)
    for structure, states, chosen in samples:
        evaluator = Evaluator(dict.fromkeys(terms), structure)
        for sort, found in evaluator(states, chosen).items():
            for term, matrix in zip(evaluator.program.by_sort[sort], found, strict=True):
                values[term].append(matrix.ravel())
    joined = [np.concatenate(values[term]) for term in terms]
    pairs = zip(terms, joined, strict=True)
    return [(term.sort, row.tobytes()) if len(np.unique(row)) > 1 else None for term, row in pairs]


def whole_paper_grammar(k):
    language = language_of(NETWORK)
    link = language.roles["LINK"]
    roles, concepts = [link, dl.Inverse(link)], [language.concepts[n] for n in ("up", "computer")]
    for size in range(2, k + 1):
        made = [dl.Not(c) for c in concepts]
        made += [dl.Combination("and", *pair) for pair in product(concepts, concepts)]
        made += [dl.Quantified(*parts) for parts in product(("exists", "forall"), roles, concepts)]
        made += [dl.Comparison("=", *pair) for pair in product(roles, roles)]
        concepts += [concept for concept in made if concept.complexity == size]
    small = [concept for concept in concepts if concept.complexity <= k - 3]
    distances = [dl.Distance(*parts) for parts in product(small, roles, small)]
    return concepts + [*map(dl.Size, concepts)] + [d for d in distances if d.complexity <= k]


def test_the_paper_pool_is_the_simplest_term_of_each_denotation():
    everything, simplest = whole_paper_grammar(6), {}
    for term, values in zip(everything, denotations(everything, NETWORKS), strict=True):
        if values:
            simplest[values] = min(simplest.get(values, 99), term.complexity)
    pool = enumerate_pool(NETWORKS, "paper", 6)
    found = dict(zip(denotations(pool.terms, NETWORKS), (t.complexity for t in pool), strict=True))
    assert found == simplest
    assert len(found) == len(pool)
    assert pool.warning is None


def test_a_cut_pool_says_so_and_is_fair_distinct_and_repeatable():
    samples = samples_of(RICH, RICH_SIZES, {**RICH_SIZES, "node": 4}, batch=8)
    pool = enumerate_pool(samples, k=5, limit=2000)
    assert 1900 < len(pool) <= 2000
    assert "limit of 2000" in pool.warning
    assert "limit of 2000" in pool._repr_html_()
    values = denotations(pool.terms, samples)
    assert None not in values
    assert len(set(values)) == len(pool)
    deepest = [term for term in pool if term.complexity == 5]
    assert Counter(term.sort for term in deepest).keys() >= {GLOBAL, ("node",), ("x", "y")}
    assert len({type(term) for term in deepest}) >= 8
    assert enumerate_pool(samples, k=5, limit=2000) == pool
    assert all(parse_feature(str(term), RICH) == term for term in pool.terms[::7])


def test_a_pool_that_just_fits_is_not_cut():
    whole = enumerate_pool(NETWORKS, "paper", 5)
    assert enumerate_pool(NETWORKS, "paper", 5, len(whole)).terms == whole.terms
    assert enumerate_pool(NETWORKS, "paper", 5, len(whole)).cut == ()
    assert enumerate_pool(NETWORKS, "paper", 5, len(whole) - 1).cut == (5,)


def test_larger_instances_tell_more_features_apart():
    assert len(enumerate_pool(NETWORKS[:1], k=4)) < len(enumerate_pool(NETWORKS, k=4))


def test_each_family_can_be_switched_off():
    small = vocabulary(
        ["node", RICH.types[-1]],
        ("LINK", FIXED, "node node"),
        ("on", STATE, "node node"),
        ("up", STATE, "node"),
        ("load", STATE, "node", "int"),
        ("phase", STATE, "", "tint"),
        ("move", ACTION, "node node"),
    )
    samples, everything = samples_of(small, {"node": 7}, batch=8), FULL.adding("closure-counts")
    whole = {*enumerate_pool(samples, everything, 5, 10**5)}
    for family in FAMILIES:
        assert whole - {*enumerate_pool(samples, everything.without(family), 5, 10**5)}, family
    with pytest.raises(RelplanError, match="did you mean 'counts'"):
        FULL.without("conts")


@pytest.mark.parametrize(
    ("seed", "wanted"),
    [
        ("#LINK.up", "exactly 3 LINK.up"),
        ("distance(LINK, exactly 3 LINK.up)", "distance(restrict(LINK, up), exactly 3 LINK.up)"),
        ("exactly 3 LINK.up", "#LINK.(exactly 3 LINK.up)"),
        ("exactly 3 LINK.up", "exists inverse(LINK)+.(exactly 3 LINK.up)"),
        ("#LINK.(exactly 3 LINK.up)", "#LINK.(exactly 3 LINK.up but not up)"),
    ],
)
def test_growth_reaches_a_seeds_neighbours(seed, wanted):
    seed, wanted = (parse_feature(text, NETWORK) for text in (seed, wanted))
    grown = denotations(grow_pool(NETWORKS, [seed]).terms, NETWORKS)
    assert denotations([wanted], NETWORKS)[0] in grown
    assert denotations([seed], NETWORKS)[0] not in grown


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 99}, {"limit": 0}, {"grammar": "mine"}])
def test_bad_options_are_refused(options):
    with pytest.raises(RelplanError):
        enumerate_pool(NETWORKS, **options)


def test_closures_of_a_large_instance_are_told_apart_without_listing_them(monkeypatch):
    monkeypatch.setattr("relplan.dl.evaluator.MAX_EDGES", 2**18)
    mdp = RelationalMDP(instance_source("sysadmin").draw((1200, 2), 0))
    pool = enumerate_pool([(mdp.structure, sample_states(mdp, 8))], k=5)
    assert "exists inverse(CONNECTED)+.running" in map(str, pool)
