import random

from relplan.diagnostics import Source
from relplan.grammar.formatter import format_rddl
from relplan.grammar.tokens import tokenize
from tests.grammar.samples import DEPOT


def formatted(text):
    return format_rddl(Source("depot.rddl", text))


def words(text):
    return [token.text.rstrip() for token in tokenize(Source("depot.rddl", text))]


def test_layout_does_not_depend_on_spacing():
    expected = DEPOT.replace("row=?a, col=?b", "row = ?a, col = ?b")
    assert formatted(DEPOT) == expected
    assert formatted(" ".join(words(DEPOT))) == expected
    assert formatted("\t\n".join(words(DEPOT))) == expected


def test_long_statements_break_at_their_loosest_joints():
    one, other = "a" * 45, "b" * 45
    text = f"""domain d{{reward=if(x)then - 1 // why
        else if({one}^{other})then {one} else sum_{{?x:t}}[{one}*2+{other}- -1];}}"""
    assert formatted(text).splitlines() == [
        "domain d {",
        "    reward =",
        "        if (x) then -1  // why",
        "        else if (",
        f"            {one}",
        f"            ^ {other}",
        "        )",
        f"            then {one}",
        "        else",
        "            sum_{?x : t} [",
        f"                {one} * 2",
        f"                + {other}",
        "                - -1",
        "            ];",
        "}",
    ]


def test_comments_anywhere_are_kept():
    chance = random.Random(0)
    text = DEPOT.replace("horizon = 5;", "horizon = terminate-when (late)")
    gaps = [" "] * 12 + ["\n", "\n\n\n", " // after {;\n", "\n// before }\n", "\n\n//\n\n"]
    for _ in range(30):
        scattered = "".join(chance.choice(gaps) + word for word in words(text))
        once = formatted(scattered)
        assert words(once) == words(scattered)
        assert formatted(once) == once
        assert once.endswith("\n}\n")
