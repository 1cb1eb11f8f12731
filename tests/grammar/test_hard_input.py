"""Any text ends in a model or a located diagnostic."""

import random
import re

import pytest

from relplan.diagnostics import Source
from relplan.grammar.formatter import format_rddl
from relplan.grammar.rddl import parse_problem
from relplan.model.depth import MAX_DEPTH
from relplan.model.printer import print_domain, print_instance
from relplan.model.ranges import range_of
from relplan.store import read_source
from tests.grammar.samples import CASES, DEPOT, read, with_reward

NESTINGS = {
    "else-if": ("if (late) then 1 else ", ""),
    "not": ("~", ""),
    "function": ("abs[", "]"),
    "sum": ("sum_{?c : crate} ", ""),
    "draw": ("KronDelta(", ")"),
    "switch": ("switch (now) {case @3 : 1, default : ", "}"),
    "division": ("", " / 2"),
    "brackets": ("(late == ", ")"),
}


def nested(kind, depth):
    before, after = NESTINGS[kind]
    return with_reward(before * (depth - 1) + "late" + after * (depth - 1))


def assert_round_trips(text):
    problem = read(text).sound_problem()
    printed = print_domain(problem.domain), print_instance(problem.instance)
    assert parse_problem(*(Source("printed", each) for each in printed)) == problem
    formatted = format_rddl(Source("written", text))
    assert read(formatted).sound_problem() == problem
    assert format_rddl(Source("formatted", formatted)) == formatted
    assert range_of(problem.domain.reward, {}, problem.domain) in ("bool", "int", "real")


@pytest.mark.parametrize("kind", NESTINGS)
def test_nesting_up_to_the_limit_is_read(kind):
    assert_round_trips(nested(kind, MAX_DEPTH))


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 10_000])
@pytest.mark.parametrize("kind", NESTINGS)
def test_nesting_past_the_limit_is_refused(kind, depth):
    (error,) = read(nested(kind, depth)).errors
    assert f"more than {MAX_DEPTH} levels" in error.message


def mutations(seed, count):
    chance = random.Random(seed)
    texts = [DEPOT] * len(CASES) + [read_source(path).text for path in CASES]
    odd = ["!", "\n", "// note\n", "'", "é", "9" * 500, "1e999", "object", "otherwise", "_", "$c1"]
    for _ in range(count):
        pieces = re.findall(r"[\w?@$.-]+'?|\s+|[^\w\s]", chance.choice(texts))
        for _ in range(chance.choice([1, 1, 2, 5])):
            at, other = chance.randrange(len(pieces)), chance.choice(pieces)
            alike = [each for each in pieces if each[0].isalnum() == pieces[at][0].isalnum()]
            added = chance.choice([[], [other], [chance.choice(alike)], [chance.choice(odd)]])
            pieces[at : at + chance.choice([0, 1, 1, 1, 4])] = added
        yield "".join(pieces)


@pytest.mark.parametrize("count", [400, pytest.param(10_000, marks=pytest.mark.corpus)])
def test_mutations(count):
    sound = 0
    for text in mutations(count, count):
        reading = read(text)
        assert (reading.domain is None) == bool(reading.errors)
        assert all(fault.at and str(fault) for fault in reading.diagnostics)
        if len(reading.problems) == 1:
            assert_round_trips(text)
            sound += 1
    assert 0 < sound < count


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"// café … \u2028 x\n{text}".encode(),
        lambda text: f"// café … x\n{text}".encode("cp1252"),
    ],
)
def test_files_as_people_save_them(save, tmp_path):
    (tmp_path / "saved.rddl").write_bytes(save(DEPOT))
    assert parse_problem(read_source(tmp_path / "saved.rddl")) == read(DEPOT).sound_problem()
