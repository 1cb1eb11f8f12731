"""Parsers from the cache."""

from relplan.kernels.parsers import lalr_parser


def test_a_parser_is_stored_once_and_rebuilt_when_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("RELPLAN_CACHE", str(tmp_path))

    def letters(grammar):
        return lalr_parser(grammar).parse("ab").children

    assert letters("start: /a/ /b/") == ["a", "b"]
    (entry,) = tmp_path.iterdir()
    whole, written = entry.read_bytes(), entry.stat().st_ino
    assert letters("start: /a/ /b/") == ["a", "b"] and entry.stat().st_ino == written
    entry.write_bytes(whole[:-20])
    assert letters("start: /a/ /b/") == ["a", "b"] and entry.read_bytes() != whole[:-20]
    assert letters('start: "a" /b/') == ["b"]
