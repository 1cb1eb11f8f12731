import itertools

import numpy as np
import pytest
from scipy.cluster.vq import kmeans2

from relplan.modsel.clustering import Clusterer, fit_one

CENTRES = np.array([[0, 0], [4, 0], [0, 4]])
POINTS = np.random.default_rng(0).normal(CENTRES.repeat(30, axis=0))


class Means:
    """With a `rate` of 1, a kernel jumps to the mean of its data."""

    def __init__(self, rate=1.0):
        self.rate = rate

    def distance(self, kernel, datum):
        return float(((kernel - datum) ** 2).sum())

    def improve(self, kernel, data):
        return kernel + self.rate * (np.mean(data, axis=0) - kernel)


def test_batch_clustering_of_points_is_k_means():
    *_, last = Clusterer(Means(), POINTS).batch(POINTS[:3])
    centres, labels = kmeans2(POINTS, POINTS[:3], iter=100, minit="matrix")
    assert np.array(last.kernels) == pytest.approx(centres)
    assert last.assignment == tuple(labels)


def test_online_clustering_of_points_approaches_k_means():
    rounds = Clusterer(Means(0.05), POINTS).online(POINTS[::30], np.random.default_rng(0), 90, 3)
    *_, last = rounds
    centres, _ = kmeans2(POINTS, POINTS[::30], iter=100, minit="matrix")
    assert np.array(last.kernels) == pytest.approx(centres, abs=0.5)


def test_a_cap_gives_the_best_assignment_within_it():
    points, means = POINTS[:6], Means()
    least = min(
        sum(means.distance(CENTRES[own], point) for own, point in zip(order, points, strict=True))
        for order in itertools.permutations([0, 0, 1, 1, 2, 2])
    )
    assert Clusterer(means, points, cap=2).assign(CENTRES).distortion == pytest.approx(least)


def test_the_one_task_loop_stops_when_the_error_would_rise():
    assert fit_one(Means(0.5), np.zeros(1), np.ones(1), rounds=3) == pytest.approx(0.875)
    assert fit_one(Means(3.0), np.zeros(1), np.ones(1), rounds=3) == 0
