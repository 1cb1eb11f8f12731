from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relplan.diagnostics import RelplanError
from relplan.dl.english import gloss
from relplan.dl.export import to_dlplan
from relplan.dl.language import language_of
from relplan.dl.parser import parse_feature, read_features
from relplan.dl.wording import symbols
from tests.dl.definitions import RandomTerms
from tests.dl.worlds import NETWORK, RICH, STATE, vocabulary


def test_what_is_printed_parses_back_and_can_be_worded():
    make = RandomTerms(language_of(RICH), Random(0))
    for index in range(300):
        term = make.feature(1 + index % 3)
        again = parse_feature(str(term), RICH)
        assert [*again.walk()] == [*term.walk()]
        assert symbols(term) and gloss(term)


@pytest.mark.parametrize(
    ("typed", "printed", "complexity"),
    [
        ("not up and up or up", "(not up and up) or up", 6),
        ("exists LINK . not up but  not up", "exists LINK.(not up) but not up", 6),
        ("at   least 2 LINK.up // why", "at least 2 LINK.up", 3),
        ("exists at.alive", "exists at.alive", 3),
        ("forall on*.(on = LINK)", "forall on*.(on = LINK)", 6),
        ('count("count")', 'count("count")', 1),
        ('exists NORTH[x, *]."alive"', "exists NORTH[x,*].alive", 3),
        ("holds[node, node, node](on+,3,1)", "holds[node,node,node](on+, 3, 1)", 3),
    ],
)
def test_typed_features(typed, printed, complexity):
    term = parse_feature(typed, RICH)
    assert (str(term), term.complexity) == (printed, complexity)


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("exists LINK.alvie", 13, "did you mean 'alive'"),
        ("exsits LINK.up", 1, "did you mean 'exists'"),
        ("exists LINK up", 13, "expected '.'"),
        ("up and", 7, "ends too soon"),
        ("", 1, "ends too soon"),
        ("up & up", 4, "unexpected '&'"),
        ("up(?x)", 3, "no arguments"),
        ("LINK", 1, "is a role"),
        ("not load", 5, "is a number, but a concept"),
        ("up and (exists LINK.alive)", 9, "sort x,y where node is needed"),
        ("count and up", 7, 'written "count"'),
        ("fix", 1, "chosen[fix]"),
        ("holds[node,node,node](on, 1, 4)", 30, "1 to 3"),
        ("# my features", 6, "starts with //"),
        ("not " * 200 + "up", 405, "nested"),
        ("(" * 20_000, 1, "characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_gets_a_caret_and_a_cause(text, column, words):
    with pytest.raises(RelplanError) as caught:
        parse_feature(text, RICH)
    assert words in str(caught.value)
    assert caught.value.diagnostics[0].at.column == column


PIECES = 'up LINK load ( ) . , not and or # + = exists sum count distance 2 [ ] " holds[x,y] é'


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=7))
def test_any_text_is_a_feature_or_a_located_fault(pieces):
    try:
        term = parse_feature(" ".join(pieces), RICH)
    except RelplanError as error:
        assert error.diagnostics[0].at
    else:
        assert parse_feature(str(term), RICH) == term


def test_a_file_of_features(tmp_path):
    path = tmp_path / "mine.txt"
    path.write_bytes(b"\xef\xbb\xbf// caf\xe9\r\nup\r\n\r\n  #LINK.up // busy\r\nup\r\n")
    assert [*map(str, read_features(path, NETWORK))] == ["up", "#LINK.up"]
    path.write_text("up\nnot pu\n\nexists\n")
    with pytest.raises(RelplanError) as caught:
        read_features(path, NETWORK)
    assert [fault.at[1:] for fault in caught.value.diagnostics] == [(2, 5), (4, 7)]


def test_symbols_english_and_dlplan():
    term = parse_feature("count(exists inverse(LINK).not up)", NETWORK)
    assert symbols(term) == "|∃LINK⁻.¬up|"
    assert gloss(term) == ("the number of computers that have some LINK predecessor that is not up")
    assert to_dlplan(term, NETWORK) == (
        "n_count(c_some(r_inverse(r_primitive(LINK,0,1)),c_not(c_primitive(up,0))))"
    )
    assert to_dlplan(parse_feature("not up", RICH), RICH) == (
        "c_and(c_primitive(node,0),c_not(c_primitive(up,0)))"
    )
    for text in ("#LINK.up", "alive", "load", "paint[@red]", "chosen[fix]", "not busy"):
        assert to_dlplan(parse_feature(text, RICH), RICH) is None


def test_names_stay_text_in_a_notebook():
    odd = vocabulary(["thing"], ("<b>", STATE, "thing"))
    page = parse_feature('not "<b>"', odd)._repr_html_()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
