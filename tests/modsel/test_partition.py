import itertools

import numpy as np
import pytest

from relplan.modsel.cutting import Sample, recut
from relplan.modsel.features import StateFeature, formula
from relplan.modsel.partition import Cut, Partition

POINTS = np.array(list(itertools.product(range(8), repeat=2)), float)


@pytest.mark.parametrize("seed", range(10))
def test_cells_are_their_boxes_and_merging_only_joins_cells(seed):
    rng = np.random.default_rng(seed)
    cuts = (Cut(*map(int, rng.integers([index + 1, 2, 8]))) for index in range(12))
    partition = Partition(tuple(cuts))
    cells, boxes = partition.locate(POINTS), partition.boxes()
    for point, cell in zip(POINTS, cells, strict=True):
        assert all(low <= point[axis] < high for axis, (low, high) in boxes[cell].items())
    assert len(partition.merge(partition.twigs()[:1])) == len(partition) - 1
    merged = partition.merge([int(rng.integers(12))]).locate(POINTS)
    assert len(set(zip(cells, merged, strict=True))) == len(set(cells))


def test_cuts_fall_where_each_task_changes_its_action():
    costs = [np.eye(2)[(POINTS[:, 0] < 3) * 1], np.eye(3)[(POINTS[:, 1] < 6) * 1, :2]]
    partition = recut(Partition(), Sample.of([POINTS, POINTS]), costs, 9, 6)
    assert len(partition) == 4
    assert {cut[1:] for cut in partition.cuts} == {(0, 3), (1, 6)}


def test_a_cell_reads_as_a_formula():
    features = [StateFeature("up(a)", "fluent", True), StateFeature("size(up)", "dl")]
    box = {0: (-np.inf, 1), 1: (2, 4)}
    assert formula(box, features) == "not up(a) and 2 <= [size(up)] < 4"
    assert formula({}, features) == "always"
