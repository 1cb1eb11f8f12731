"""Batches against plain slicing, and the slopes of both losses against autograd."""

import numpy as np
import pytest
import torch

from relplan.generators.curriculum import instance_source
from relplan.grl.default.batches import batch_of, catalogue_of, slopes_of
from relplan.grl.default.fitting import first_weights
from relplan.grl.default.school import School
from relplan.grl.default.settings import Settings
from relplan.grl.learner import Job
from relplan.mdp.structure import vocabulary_of


@pytest.fixture(scope="module")
def practised():
    source = instance_source("gripper")
    job = Job(source, vocabulary_of(source.domain), 0, ((2,), (5,)), None, None, (), 1, {})
    school = School(job, Settings())
    models = school.first_models
    school.begin(0, models, 0, 1, 8)
    for _ in range(20):
        school.round(0, [*map(first_weights, models)], 0)
    return [*zip(models, school._practices[0].memories, strict=True)]


@pytest.mark.parametrize("role", [0, 1], ids=["chooser", "critic"])
def test_a_batch_has_the_lessons_own_outputs_and_targets(practised, role):
    (model, lessons), rng, each = practised[role], np.random.default_rng(0), 5
    assert len({lesson.encoder.rows for lesson in lessons}) > 1
    network = model.network.copy()
    network.weights[:] = rng.normal(0, 0.2, network.weights.shape)
    drawn = rng.permutation(len(lessons))
    firsts = rng.integers([len(lessons[index]) - each + 1 for index in drawn])
    inputs, targets = batch_of(catalogue_of(lessons), network.shape.plan[1], drawn, firsts, each)

    def sliced(of):
        whole = [of(lessons[index]).reshape(len(lessons[index]), -1) for index in drawn]
        return np.vstack([own[at : at + each] for own, at in zip(whole, firsts, strict=True)])

    expected = sliced(lambda lesson: network(lesson.inputs))
    np.testing.assert_allclose(network(inputs), expected.ravel(), rtol=1e-5)
    np.testing.assert_array_equal(targets[0], sliced(lambda lesson: lesson.wanted))
    np.testing.assert_allclose(targets[1], sliced(lambda own: np.full(len(own), own.weight))[:, 0])
    strands = sliced(lambda lesson: lesson.strands).reshape(-1, each)
    np.testing.assert_array_equal(targets[2], (np.diff(strands, prepend=-1) != 0).cumsum() - 1)


def test_the_choosers_slopes_are_those_of_a_weighted_logistic_loss():
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(0, 3, (6, 4)), rng.random(6)
    scores[0, 0] = 500
    wanted = rng.normal(size=(6, 4, 4)).clip(0)
    own = torch.tensor(scores, requires_grad=True)
    losses = torch.nn.functional.softplus(own[:, None] - own[:, :, None]) * torch.tensor(wanted)
    (2 * losses.sum(dim=(1, 2)) @ torch.tensor(weights)).backward()
    targets = np.float32(wanted.reshape(6, -1)), np.float32(weights), np.zeros(6, np.int64)
    found = slopes_of(np.float32(scores.ravel()), targets)
    np.testing.assert_allclose(found, own.grad.ravel(), atol=1e-5)


def test_an_error_that_a_strand_shares_pulls_less_than_one_that_it_does_not():
    targets = np.zeros((4, 1), np.float32), np.ones(4, np.float32), np.array([0, 0, 1, 1])
    found = slopes_of(np.float32([2, 2, 2, -2]), targets)
    np.testing.assert_allclose(found, [0.3, 0.3, 2, -2], rtol=1e-6)
