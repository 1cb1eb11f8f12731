"""The matrix operators, in place on a tile's number slots. A matrix with no result becomes NaN."""

from __future__ import annotations

import math

import numpy as np

from relplan.compiler.layout import LANES
from relplan.kernels.cache import kernel
from relplan.kernels.memory import pointer
from relplan.mdp.interface import Floats
from relplan.model.expressions import MatrixOperator

OPERATORS = tuple(map(MatrixOperator, ("det", "inverse", "pinverse", "cholesky")))
_DETERMINANT, _INVERSE, _PSEUDO_INVERSE, _CHOLESKY = range(4)
# Singular values this far below the largest count as zero.
_NEGLIGIBLE = 1e-14
_SWEEPS = 60


@kernel
def transform(operator: int, address: int, entries: int, side: int, lanes: int) -> float:
    """`entries` slots from `address` hold matrices, row by row. A determinant fills its matrix."""
    slots = pointer(address, np.float64)
    matrix, result = np.empty((side, side)), np.empty((side, side))
    for first in range(0, entries, max(side * side, 1)):
        for lane in range(lanes):
            is_defined, determinant = True, 0.0
            for row in range(side):
                for column in range(side):
                    matrix[row, column] = slots[(first + row * side + column) * LANES + lane]
                    result[row, column] = row == column
                    is_defined &= math.isfinite(matrix[row, column])
            if operator == _CHOLESKY:
                is_defined &= _cholesky(matrix, result)
            elif operator == _PSEUDO_INVERSE:
                _pseudo_inverse(matrix, result)
            else:
                determinant, is_regular = _eliminate(matrix, result)
                is_defined &= is_regular or operator == _DETERMINANT
            for row in range(side):
                for column in range(side):
                    value = determinant if operator == _DETERMINANT else result[row, column]
                    place = (first + row * side + column) * LANES + lane
                    slots[place] = value if is_defined else math.nan
    return 0.0


@kernel
def _cholesky(matrix: Floats, factor: Floats) -> bool:
    """Reads the lower triangle, as LAPACK does. False if the matrix is not positive definite."""
    for row in range(len(matrix)):
        for column in range(row + 1):
            rest = matrix[row, column]
            for earlier in range(column):
                rest -= factor[row, earlier] * factor[column, earlier]
            if column == row and not rest > 0:
                return False
            factor[row, column] = rest / factor[column, column] if column < row else math.sqrt(rest)
    return True


@kernel
def _eliminate(matrix: Floats, inverse: Floats) -> tuple[float, bool]:
    """Gauss-Jordan, from an identity in `inverse`: the determinant, and whether there is one."""
    side, determinant = len(matrix), 1.0
    for step in range(side):
        best = step
        for row in range(step, side):
            if abs(matrix[row, step]) > abs(matrix[best, step]):
                best = row
        pivot = matrix[best, step]
        if pivot == 0:
            return 0.0, False
        determinant *= pivot if best == step else -pivot
        for half in (matrix, inverse):
            for column in range(side):
                scaled = half[best, column] / pivot
                half[best, column] = half[step, column]
                half[step, column] = scaled
        for row in range(side):
            factor = matrix[row, step] if row != step else 0.0
            for column in range(side):
                matrix[row, column] -= factor * matrix[step, column]
                inverse[row, column] -= factor * inverse[step, column]
    return determinant, True


@kernel
def _pseudo_inverse(matrix: Floats, result: Floats) -> None:
    """One-sided Jacobi: rotate pairs of rows until all are orthogonal."""
    side, rotations = len(matrix), result.copy()
    for _ in range(_SWEEPS):
        is_settled = True
        for first in range(side):
            for second in range(first):
                overlap = _dot(matrix, first, second)
                norms = _dot(matrix, first, first), _dot(matrix, second, second)
                if abs(overlap) > _NEGLIGIBLE * math.sqrt(norms[0] * norms[1]):
                    is_settled = False
                    angle = math.atan(2 * overlap / (norms[0] - norms[1])) / 2
                    cos, sin = math.cos(angle), math.sin(angle)
                    for half in (matrix, rotations):
                        for column in range(side):
                            upper, lower = half[first, column], half[second, column]
                            half[first, column] = cos * upper + sin * lower
                            half[second, column] = cos * lower - sin * upper
        if is_settled:
            break
    largest = 0.0
    for row in range(side):
        largest = max(largest, _dot(matrix, row, row))
        result[row, row] = 0.0
    for kept in range(side):
        norm = _dot(matrix, kept, kept)
        if norm > _NEGLIGIBLE**2 * largest:
            for row in range(side):
                for column in range(side):
                    result[row, column] += matrix[kept, row] * rotations[kept, column] / norm


@kernel
def _dot(matrix: Floats, first: int, second: int) -> float:
    total = 0.0
    for column in range(len(matrix)):
        total += matrix[first, column] * matrix[second, column]
    return total
