"""Kernel clustering: any data, any kernels, any distance. k-means is the Euclidean case."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

Kernel = TypeVar("Kernel")
Datum = TypeVar("Datum")
Datum_contra = TypeVar("Datum_contra", contravariant=True)


class Geometry(Protocol[Kernel, Datum_contra]):
    def distance(self, kernel: Kernel, datum: Datum_contra) -> float: ...

    def improve(self, kernel: Kernel, data: Sequence[Datum_contra]) -> Kernel:
        """A kernel that suits these data better."""


@dataclass(frozen=True)
class Clustering(Generic[Kernel]):
    kernels: tuple[Kernel, ...]
    assignment: tuple[int, ...]  # each datum's kernel
    distances: tuple[float, ...]  # from each datum to its kernel

    @property
    def distortion(self) -> float:
        return sum(self.distances)

    def members(self, kernel: int, data: Sequence[Datum]) -> list[Datum]:
        return [datum for datum, own in zip(data, self.assignment, strict=True) if own == kernel]


@dataclass(frozen=True)
class Clusterer(Generic[Kernel, Datum]):
    """`cap` is the most data that a kernel may take."""

    geometry: Geometry[Kernel, Datum]
    data: Sequence[Datum]
    cap: int | None = None

    def assign(self, kernels: Sequence[Kernel]) -> Clustering[Kernel]:
        """The assignment of least distortion."""
        distances = np.array(
            [[self.geometry.distance(kernel, datum) for kernel in kernels] for datum in self.data]
        )
        if self.cap is None or self.cap >= len(self.data):
            nearest = distances.argmin(axis=1)
        else:
            from scipy.optimize import linear_sum_assignment

            nearest = linear_sum_assignment(distances.repeat(self.cap, axis=1))[1] // self.cap
        own = distances[np.arange(len(nearest)), nearest]
        return Clustering(tuple(kernels), tuple(nearest.tolist()), tuple(own.tolist()))

    def refit(self, clustering: Clustering[Kernel]) -> Clustering[Kernel]:
        """Fit each kernel to its class, and reassign."""
        kernels = list(clustering.kernels)
        for index in sorted(set(clustering.assignment)):
            members = clustering.members(index, self.data)
            kernels[index] = self.geometry.improve(kernels[index], members)
        return self.assign(kernels)

    def batch(self, kernels: Sequence[Kernel]) -> Iterator[Clustering[Kernel]]:
        """Algorithm 2: refit until nothing moves and distortion stops falling."""
        clustering = self.assign(kernels)
        while True:
            yield clustering
            before, clustering = clustering, self.refit(clustering)
            if clustering.distortion >= before.distortion:
                return

    def online(
        self, kernels: Sequence[Kernel], rng: np.random.Generator, picks: int, patience: int = 1
    ) -> Iterator[Clustering[Kernel]]:
        """Algorithm 3: improve the kernel nearest to a random datum, `picks` times a round.

        It stops after `patience` rounds in a row without a new least distortion.
        """
        kernels = list(kernels)
        least, waited = np.inf, 0
        while True:
            clustering = self.assign(kernels)
            yield clustering
            waited = 0 if clustering.distortion < least else waited + 1
            least = min(least, clustering.distortion)
            if waited >= patience:
                return
            for pick in rng.integers(len(self.data), size=picks):
                datum = self.data[pick]
                nearest = (
                    int(np.argmin([self.geometry.distance(kernel, datum) for kernel in kernels]))
                    if self.cap is None
                    else clustering.assignment[pick]
                )
                kernels[nearest] = self.geometry.improve(kernels[nearest], [datum])


def fit_one(geometry: Geometry[Kernel, Datum], kernel: Kernel, datum: Datum, rounds: int) -> Kernel:
    """Algorithm 1, the one-task loop: improve while the distance falls, at most `rounds` times."""
    for _, clustering in zip(range(rounds + 1), Clusterer(geometry, [datum]).batch([kernel])):  # noqa: B905
        kernel = clustering.kernels[0]
    return kernel
