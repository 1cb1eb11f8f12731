"""Faulty and unsupported PDDL gets a message that names the place and the cause."""

import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relplan.compiler.schema import Schema
from relplan.compiler.tables import Tables
from relplan.diagnostics import RelplanError
from relplan.problems.formatting import format_files
from relplan.problems.reading import read_problem
from tests.grammar.pddl.samples import COURIER, ROUND, edited, reading

HELD = ":effect (held ?i)"


def only_fault(domain, problem):
    """`§` marks where the fault must be reported."""
    name, marked = ("d.pddl", domain) if "§" in domain else ("p.pddl", problem)
    (fault,) = reading(domain.replace("§", ""), problem.replace("§", "")).diagnostics
    lines = marked[: marked.index("§")].split("\n")
    assert str(fault.at) == f"{name}:{len(lines)}:{len(lines[-1]) + 1}"
    return f"{fault.severity}: {fault.message}; {fault.hint}"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (HELD, ":effect (§hold ?i)", "unknown predicate 'hold'; did you mean 'held'"),
        (HELD, ":effect (§held ?i ?a)", "held takes 1 argument, not 2"),
        (HELD, ":effect (held §?a)", "needs type item here, but ?a has place"),
        (HELD, ":effect (held §?j)", "unknown variable '?j'"),
        (HELD, ":effect (held §note)", "only the domain's (:constants"),
        (HELD, "§:efect (held ?i)", "did you mean ':effect'"),
        (HELD, ":effect §(= ?i ?i)", "cannot change equality"),
        (HELD, ":effect (§probabilistic 0.5 (held ?i))", "(probabilistic) are not supported"),
        (HELD, ":effect (§assign (length ?a ?a) 1)", "numeric fluents (assign)"),
        (HELD, ":effect (increase §(length ?a ?a) 1)", "numeric fluents (an increase of length)"),
        (HELD, ":effect (increase (total-cost) (§size ?i))", "unknown function 'size'"),
        ("(here office)", "(§> (length office office) 1)", "numeric fluents (>)"),
        ("(here office)", "(§= (length office office) 1)", "numeric fluents (a comparison"),
        ("(here office)\n    :effect", "(here office §:effect", "lacks 1 closing bracket"),
        ("(:action rest", "(§:durative-action rest", "durative actions (:durative-action)"),
        ("(:action rest", "(§:derived (tired) (and)) (:action rest", "derived predicates"),
        ("(:action rest", "(:action §take", "the action take is declared twice"),
        ("(tired))\n  (:f", "(tired) (§held))\n  (:f", "held is declared twice"),
        ("(stamped ?i - item)", "(stamped ?i - §iten)", "unknown type 'iten'; did you mean 'item'"),
        ("item item place", "item §item - letter place", "subtype of itself"),
        ("(?i - item)\n", "(?i §?i - item)\n", "the variable ?i is listed twice"),
        ("(here office)", "(not " * 98 + "§" + "(not " * 5000, "nest more than 100 deep"),
    ],
    ids=lambda text: text[:30],
)
def test_faults_in_a_domain(old, new, cause):
    assert cause in only_fault(edited(COURIER, old, new), ROUND)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("(here mill)", "(here §mil)", "unknown object 'mil'; did you mean 'mill'"),
        ("(here mill)", "(here §note)", "needs type place here, but note has letter"),
        ("(here mill)", "(road\tmill  §frm )", "unknown object 'frm'"),
        ("(here mill)", "(§hear mill)", "unknown predicate 'hear'; did you mean 'here'"),
        ("(here mill)", "(not §here)", "unexpected 'here': expected '('"),
        ("(here mill)", "(here mill) §here", "unexpected 'here': expected '(' or ')';"),
        ("(here mill)", "(not (here mill)) (§here mill)", "(here mill) is given two values"),
        ("(here mill)", "(§here)", "takes 1 argument, not 0"),
        ("(here mill)", "(here mill) (not (§here mill))", "(here mill) is given two values"),
        ("(here mill)", "(§at 10 (here mill))", "timed initial literals"),
        ("box - parcel", "box §note - parcel", "note is declared as both letter and parcel"),
        ("(stamped note)", "(§preference p (stamped note))", "preferences"),
        ("(stamped note)", "(stamped §?x)", "unknown variable"),
        ("(:metric minimize", "§(:metric maximize", "metrics other than"),
        ("(total-cost)))\n", "(total-cost)§)\n", "ends too early; the file lacks 1 closing"),
        ("(:domain courier)", "(:domain §post)", "warning: the problem is for the domain post"),
    ],
)
def test_faults_in_a_problem(old, new, cause):
    assert cause in only_fault(COURIER, edited(ROUND, old, new))


def test_facts_read_the_same_however_they_are_spaced():
    spread = ROUND.replace("(", "( ").replace(" ", "\n")
    assert reading(COURIER, spread).sound_problem() == reading(COURIER, ROUND).sound_problem()


def test_files_in_the_wrong_place():
    assert "domain's file first" in only_fault("§" + ROUND, COURIER)
    assert "no (define (problem" in only_fault(COURIER, "§" + COURIER)
    assert "no (define (domain" in only_fault("§", ROUND)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.data())
def test_a_changed_word_gives_a_model_or_located_errors(data):
    texts, which = [COURIER, ROUND], data.draw(st.integers(0, 1))
    pieces = re.split(r"(\([^()]*\)|[()]|[^\s()]+)", texts[which])
    place = 1 + 2 * data.draw(st.integers(0, len(pieces) // 2 - 1))
    pieces[place] = data.draw(st.sampled_from(["", "()", "object", "é", *pieces[1::2]]))
    texts[which] = "".join(pieces)
    found = reading(*texts)
    assert all(fault.at for fault in found.errors)
    if not found.errors:
        problem = found.sound_problem()
        assert Tables(Schema(problem.domain), problem).tuples


def test_files_are_known_by_their_text_however_saved(tmp_path):
    files = tmp_path / "domain", tmp_path / "p01.txt"
    for path, text in zip(files, (COURIER, ROUND), strict=True):
        path.write_bytes(b"\xef\xbb\xbf; caf\xe9\r\n" + text.replace("\n", "\r\n").encode())
    assert read_problem(*files) == reading(COURIER, ROUND).sound_problem()
    with pytest.raises(RelplanError, match="is PDDL, and only RDDL"):
        format_files(files[0])


def test_rddl_does_not_import_the_pddl_package():
    script = "import sys, relplan.problems.reading as r; r.read_domain('sysadmin')\n"
    subprocess.run([sys.executable, "-c", script + "assert 'pddl' not in sys.modules"], check=True)
