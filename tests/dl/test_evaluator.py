from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest

from relplan.diagnostics import RelplanError
from relplan.dl import evaluator as evaluator_module
from relplan.dl import syntax as dl
from relplan.dl.evaluator import Evaluator
from relplan.dl.language import language_of
from relplan.dl.parser import parse_feature
from relplan.dl.program import Program
from relplan.dl.sorts import GLOBAL
from tests.dl.definitions import Meaning, RandomTerms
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


def random_program(seed, count=120):
    language = language_of(RICH)
    make = RandomTerms(language, Random(seed))
    terms = [make.feature(1 + i % 3) for i in range(count)]
    terms += [dl.Count(role, language.every[role.target]) for role in language.roles.values()]
    return Program([*terms, *language.concepts.values(), *language.numbers.values()], RICH)


@pytest.mark.parametrize(("seed", "batch"), [*enumerate([1, 1, 2, 7, 64, 65, 70, 1])])
def test_every_constructor_equals_its_set_definition(seed, batch):
    world = random_world(RICH, RICH_SIZES, batch, seed, density=(0.15, 0.4)[seed % 2])
    program = random_program(seed)
    values = Evaluator(program, world.structure)(world.states, world.chosen)
    for state in {0, batch // 2, batch - 1}:
        meaning = Meaning(world, state)
        for sort, terms in program.by_sort.items():
            for term, found in zip(terms, values[sort], strict=True):
                assert found[:, state].tolist() == pytest.approx(meaning.values(term), abs=1e-5), (
                    term
                )


def test_the_random_terms_use_every_constructor():
    used = {type(part) for term in random_program(0).terms for part in term.walk()}
    kinds = (dl.Concept, dl.Role, dl.Number)
    assert used == {constructor for kind in kinds for constructor in kind.__subclasses__()}


@pytest.mark.parametrize("seed", range(3))
def test_renaming_objects_changes_no_value(seed):
    program, results = random_program(seed), []
    for renaming in (None, seed):
        world = random_world(RICH, RICH_SIZES, 5, seed, renaming=renaming)
        evaluator = Evaluator(program, world.structure)
        names = evaluator.interpretation.element_names
        values = evaluator(world.states, world.chosen)
        results.append([values[sort][:, np.argsort(names(sort))] for sort in values])
    for plain, renamed in zip(*results, strict=True):
        np.testing.assert_allclose(plain, renamed, atol=1e-5)


def test_values_do_not_depend_on_the_batch_or_on_threads():
    world = random_world(RICH, RICH_SIZES, 70, 0)
    evaluator = Evaluator(random_program(0), world.structure)
    together = evaluator(world.states, world.chosen)

    def alone(state):
        return evaluator(world.states.take(np.array([state])), world.chosen[:, [state]])

    with ThreadPoolExecutor(2) as threads:
        for state, values in enumerate(threads.map(alone, range(70))):
            for sort, found in values.items():
                np.testing.assert_allclose(found[..., 0], together[sort][..., state], atol=1e-5)


def test_types_without_objects_and_empty_batches():
    world = random_world(RICH, {**RICH_SIZES, "hub": 0, "y": 0}, 3, 0)
    program, meaning = random_program(1), Meaning(world, 2)
    evaluator = Evaluator(program, world.structure)
    for sort, found in evaluator(world.states, world.chosen).items():
        for term, values in zip(program.by_sort[sort], found, strict=True):
            assert values[:, 2].tolist() == pytest.approx(meaning.values(term), abs=1e-5), term
    assert evaluator(world.states.take(np.zeros(0, int)))[GLOBAL].shape[1:] == (1, 0)


def test_actions_map_to_elements_and_their_components():
    world = random_world(RICH, RICH_SIZES, 1, 0)
    interpretation = Evaluator([], world.structure).interpretation
    sorts = interpretation.sorts
    assert sorts.components(sorts.of_action["send"]) == (("node",), ("x", "y"))
    assert sorts.of_action["wait"] == GLOBAL
    for action, sort in sorts.of_action.items():
        arguments = world.structure.actions[action].arguments
        elements = interpretation.action_elements(action)
        assert (interpretation.elements(sort)[elements] == arguments).all()
        pairs = zip(sorts.components(sort), interpretation.component_elements(sort), strict=True)
        if parts := [interpretation.elements(part)[found[elements]] for part, found in pairs]:
            assert (np.hstack(parts) == arguments).all()


def test_a_pair_is_a_sort_only_where_it_names_one_thing():
    lift = vocabulary(
        ["lift", "floor"],
        ("ABOVE", FIXED, "floor floor"),
        ("at", STATE, "lift floor"),
        ("go", ACTION, "floor floor"),
    )
    sorts = language_of(lift).sorts
    assert sorts.all == (("floor",), ("lift",), ("floor", "floor"))
    assert sorts.action_only == {("floor", "floor")}
    assert language_of(RICH).sorts.grids == (("x", "y"),)


def test_closure_under_a_quantifier_lists_no_pairs(monkeypatch):
    monkeypatch.setattr(evaluator_module, "MAX_EDGES", 1000)
    world = random_world(NETWORK, {"computer": 100}, 1, 0, density=0.04)
    reaching = Evaluator([parse_feature("exists LINK+.up", NETWORK)], world.structure)
    assert reaching(world.states)["computer",].sum() > 50
    with pytest.raises(RelplanError, match="more than 1,000 pairs"):
        Evaluator([parse_feature("#LINK+.up", NETWORK)], world.structure)


def test_what_does_not_belong_together_is_refused():
    small, large = (random_world(NETWORK, {"computer": n}, 2, 0) for n in (3, 30))
    evaluator = Evaluator([parse_feature("up", NETWORK)], large.structure)
    with pytest.raises(RelplanError, match="not of the instance"):
        evaluator(small.states)
    with pytest.raises(RelplanError, match="shape"):
        evaluator(large.states, np.zeros((1, 5), np.int32))
    with pytest.raises(RelplanError, match="not in this domain"):
        Evaluator([parse_feature("alive", RICH)], large.structure)
    with pytest.raises(RelplanError, match="another domain"):
        Evaluator(Program([parse_feature("alive", RICH)], RICH), large.structure)
