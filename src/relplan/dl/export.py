"""Features in the syntax of the dlplan library."""

from __future__ import annotations

from relplan.dl import syntax as dl
from relplan.dl.language import language_of
from relplan.dl.syntax import Basis, Term
from relplan.mdp.structure import Vocabulary

_CONNECTIVES = {"and": "and", "or": "or", "but not": "diff"}
_PLAIN: dict[type, str] = {
    dl.Inverse: "r_inverse",
    dl.Composition: "r_compose",
    dl.Restriction: "r_restrict",
    dl.Size: "n_count",
    dl.Distance: "n_concept_distance",
}


class _InexpressibleError(Exception):
    pass


def to_dlplan(term: Term, vocabulary: Vocabulary) -> str | None:
    """None where dlplan has no such constructor: counts per object, numbers, tuples, enum values.

    dlplan has one sort. Where the domain has several, complements are confined to the sort's type,
    which must then be a unary predicate there. Its unreachable distance is 2147483647.
    """
    try:
        return _Exporter(vocabulary).text(term)
    except _InexpressibleError:
        return None


class _Exporter:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._fluents = language_of(vocabulary).fluents
        self._sorts = language_of(vocabulary).sorts
        self._several_sorts = sum(len(sort) == 1 for sort in self._sorts.all) > 1

    def text(self, term: Term) -> str:
        if len(term.sort) > 1 or len(getattr(term, "target", ())) > 1:
            raise _InexpressibleError
        if isinstance(term, dl.Primitive):
            return self._name(term)
        if not all(part.sort for part in term.operands):
            raise _InexpressibleError
        inside = ",".join(map(self.text, term.operands))
        match term:
            case dl.Not():
                return self._within(term, f"c_not({inside})")
            case dl.Combination(connective):
                return f"c_{_CONNECTIVES[connective]}({inside})"
            case dl.RoleCombination(connective):
                return f"r_{_CONNECTIVES[connective]}({inside})"
            case dl.Quantified("exists"):
                return f"c_some({inside})"
            case dl.Quantified():
                return self._within(term, f"c_all({inside})")
            case dl.Comparison(operator):
                return self._within(term, f"c_{'equal' if operator == '=' else 'subset'}({inside})")
            case dl.Closure("+"):
                return f"r_transitive_closure({inside})"
            case dl.Closure() if self._several_sorts:
                return f"r_or(r_transitive_closure({inside}),r_identity({self._top(term)}))"
            case dl.Closure():
                return f"r_transitive_reflexive_closure({inside})"
        if type(term) not in _PLAIN:
            raise _InexpressibleError
        return f"{_PLAIN[type(term)]}({inside})"

    def _top(self, term: Term) -> str:
        return f"c_primitive({term.sort[0]},0)" if self._several_sorts else "c_top"

    def _within(self, term: Term, text: str) -> str:
        return f"c_and({self._top(term)},{text})" if self._several_sorts else text

    def _name(self, term: dl.Primitive) -> str:
        basis, name, value, places = term.origin
        if basis is Basis.EVERY:
            return self._top(term)
        if basis is Basis.SAME:
            return f"r_identity({self._top(term)})"
        if basis is Basis.TYPE and not value:
            return f"c_primitive({name},0)"
        if basis is Basis.FLUENT and self._fluents[name].range == "bool":
            return f"c_primitive({name},0)" if term.sort else f"b_nullary({name})"
        if basis is Basis.PARTS and self._has_single_parts(name):
            return f"r_primitive({name},{places[0]},{places[1]})"
        raise _InexpressibleError

    def _has_single_parts(self, name: str) -> bool:
        signature = self._sorts.signature(self._fluents[name])
        return len(self._sorts.places(signature)) == len(signature)
