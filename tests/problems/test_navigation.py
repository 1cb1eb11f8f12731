import numpy as np
import pytest

from relplan.diagnostics import RelplanError, Source
from relplan.mdp.interface import Actions
from relplan.problems.grid import Grid
from relplan.problems.navigation import ContinuousNavigation, GridNavigation
from relplan.problems.world import bundled_worlds, parse_world, read_world

ROOM = """size = [2, 2]
step = 0.3
walls = [
  [0, 1.9, 2, 2],  # a ceiling [sic]
  [1.03, 0, 1.03, 1.5],
]
tasks = [
  { start = "a", goal = "b" },
  { start = "b", goal = "a" },
]
[zones]
a = { at = [0.5, 0.5], radius = 0.3 }
b = { at = [1.5, 0.5], radius = 0.3 }
"""


def room(old="", new=""):
    return parse_world(Source("room.toml", ROOM.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("step", "setp", 2, "unknown key 'setp'.*did you mean 'step'"),
        ("[1.5, 0.5], radius", "[1.5, 0.5], radios", 13, "unknown key 'radios'"),
        ("[1.5, 0.5]", "[1.5, 1.95]", 13, "zones.b has its centre inside the wall"),
        ("[1.5, 0.5]", "[7, 0.5]", 13, "outside the world"),
        ('goal = "a"', 'goal = "c"', 9, r"tasks\[1\].goal is 'c', which is not a zone"),
        ('goal = "a"', 'goal = "b"', 9, "starts in its goal"),
        ("1.03, 1.5]", "1.03]", 5, r"walls\[1\] must be \[left, bottom, right, top\]"),
        ("0, 1.03, 1.5]", "0, 0.5, 1.5]", 5, "left past its right"),
        ("step = 0.3", "step = nan", 2, "step needs a number"),
        ("step = 0.3", "step = true", 2, "step needs a number"),
        ("step = 0.3", "discount = 1", 2, "discount must be above 0"),
        ("step = 0.3", "step = 0,3", 2, "not valid TOML"),
        ("size = [2, 2]", "", 1, "lacks the key 'size'"),
        ("1.03, 1.5]", "1.03, 2]", 8, "the goal 'b' is unreachable from 'a'"),
        ("1.03, 0, 1.03, 1.5", "0.3, 0, 0.3, 2", 8, "a part of 'a'"),
        ("step = 0.3", "horizon = 3", 8, "within the horizon"),
    ],
)
def test_faults_name_their_line_and_cause(old, new, line, cause):
    with pytest.raises(RelplanError, match=f"(?s)room.toml:{line}:.*{cause}"):
        world = room(old, new)
        Grid(world).table(world.tasks[0])


def test_tasks_may_be_an_array_of_tables():
    text = ROOM[: ROOM.index("tasks")] + ROOM[ROOM.index("[zones]") :]
    text += '[[tasks]]\nstart = "a"\ngoal = "b"\n[[tasks]]\nstart = "b"\ngoal = "a"\n'
    assert parse_world(Source("room.toml", text)) == room()
    with pytest.raises(RelplanError, match=r"room\.toml:15:1"):
        parse_world(Source("room.toml", text.replace('goal = "a"', 'goal = "z"')))


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    data = b"\xef\xbb\xbf# caf\xe9\r\n" + ROOM.replace("\n", "\r\n").encode()
    (tmp_path / "room.toml").write_bytes(data)
    assert read_world(tmp_path / "room.toml") == room()


def test_bundled_worlds():
    assert [len(read_world(name).tasks) for name in bundled_worlds()] == [6, 6, 6]
    assert len(Grid(read_world())) == 8400
    with pytest.raises(RelplanError, match="did you mean 'two-rooms'"):
        read_world("two-room")
    with pytest.raises(RelplanError, match="100,000,000 squares"):
        Grid(read_world(), 0.001)


@pytest.mark.parametrize("resolution", [None, 0.07, 0.8])
def test_no_move_passes_a_wall_of_no_thickness(resolution):
    world = room("1.03, 1.5]", "1.03, 2]").with_tasks([("a", "a")])
    trip = world.tasks[0]
    mdp = ContinuousNavigation(world, trip)
    if resolution:
        mdp = GridNavigation(Grid(world, resolution), trip)
    states, penalties = mdp.reset(200), 0
    for _ in range(40):
        states.done[:] = False
        penalties += (mdp.step(states, mdp.random_actions(states)) == -1).sum()
        assert ((states.numbers > 0) & (states.numbers < [[1.03], [1.9]])).all()
    assert penalties > 200


def test_a_square_moves_as_the_points_in_it_do():
    world, rng, count = (
        room("step = 0.3", "step = 0.3\nnoise = 0.1"),
        np.random.default_rng(0),
        4000,
    )
    grid, mdp = Grid(world, 0.15), ContinuousNavigation(world, world.tasks[0])
    table, _ = grid.table(world.tasks[0])
    assert table.transitions.sum(axis=1) + table.endings == pytest.approx(1)
    for row in rng.integers(len(table.rewards), size=40):
        box, states = grid.boxes[row // 8], mdp.reset(count)
        states.numbers[:] = rng.uniform(box[:2], box[2:], (count, 2)).T
        rewards = mdp.step(states, Actions(np.full((1, count), row % 8 + 1, np.int32)))
        landed = np.bincount(grid.locate(states.numbers)[~states.done], minlength=len(grid)) / count
        assert rewards.mean() == pytest.approx(table.rewards[row], abs=0.07)
        assert landed == pytest.approx(table.transitions[[row]].toarray()[0], abs=0.07)
