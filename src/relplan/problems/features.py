"""A problem's pool of features, and what given features are worth in one of its states."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from relplan.diagnostics import RelplanError, did_you_mean
from relplan.dl.english import gloss
from relplan.dl.evaluator import Evaluator
from relplan.dl.language import language_of
from relplan.dl.parser import parse_feature
from relplan.dl.pool import DEFAULT_LIMIT, Pool, enumerate_pool
from relplan.dl.rules import Grammar
from relplan.dl.sampling import sample_states
from relplan.dl.sorts import GLOBAL, sort_name
from relplan.dl.syntax import Concept, Feature, ValueKind
from relplan.mdp.interface import States
from relplan.model.notebook import html_table
from relplan.problems.reading import InstanceName, read_problem
from relplan.problems.relational import RelationalMDP

_SAMPLE_STATES = 256


@dataclass(frozen=True)
class FeatureValue:
    """A feature in one state.

    A concept has `members`, and their number as its `value`. A number for each element has
    `values`. A global feature has only a `value`.
    """

    feature: Feature
    value: float | None
    members: tuple[str, ...] | None = None
    values: dict[str, float] | None = None

    def _repr_html_(self) -> str:
        caption = f"{self.feature}: {gloss(self.feature)}"
        if self.values is not None:
            return html_table((sort_name(self.feature.sort), "value"), self.values.items(), caption)
        row = self.value, ", ".join(self.members or ())
        return html_table(("value", "members"), [row], caption)


def features(
    domain: str | Path | RelationalMDP,
    instance: InstanceName | None = None,
    k: int = 5,
    grammar: Grammar | str = "full",
    *,
    match: str = "",
    sort: str | None = None,
    kind: str | None = None,
    limit: int = DEFAULT_LIMIT,
    seed: int = 0,
) -> Pool:
    """The features up to complexity `k` that differ on the states of random walks.

    Of those, only the ones whose text contains `match`, of one `sort` ("computer", "x_pos,y_pos",
    "global") and of one `kind` ("bit", "count", "distance", "number").
    """
    mdp = _mdp(domain, instance)
    sort = sort and "".join(sort.split())
    sorts = (*language_of(mdp.structure.vocabulary).sorts.all, GLOBAL)
    _check_choice("sort", sort, [*map(sort_name, sorts)])
    _check_choice("kind", kind, [*ValueKind])
    samples = [(mdp.structure, sample_states(mdp, _SAMPLE_STATES, seed))]
    pool = enumerate_pool(samples, grammar, k, limit)
    wanted = (
        term
        for term in pool
        if match.casefold() in term.text.casefold()
        and sort in (None, sort_name(term.sort))
        and kind in (None, term.kind)
    )
    return dataclasses.replace(pool, terms=tuple(wanted))


def feature_value(
    feature: str | Feature,
    domain: str | Path | RelationalMDP,
    instance: InstanceName | None = None,
    *,
    state: States | None = None,
) -> FeatureValue:
    """A feature in the first of the batch `state`, or else in the start state."""
    return feature_values([feature], _mdp(domain, instance), state)[0]


def feature_values(
    wanted: Iterable[str | Feature], mdp: RelationalMDP, state: States | None = None
) -> list[FeatureValue]:
    vocabulary = mdp.structure.vocabulary
    terms = [parse_feature(term, vocabulary) if isinstance(term, str) else term for term in wanted]
    evaluator = Evaluator(terms, mdp.structure)
    results = {}
    for sort, matrix in evaluator(mdp.reset(1) if state is None else state).items():
        names = evaluator.interpretation.element_names(sort) if len(matrix) else []
        for term, row in zip(evaluator.program.by_sort[sort], matrix[..., 0], strict=True):
            # Through text, so that float32's 0.1 stays 0.1.
            values = dict(zip(names, map(float, row.astype(str)), strict=True))
            if sort == GLOBAL:
                results[term] = FeatureValue(term, values[names[0]])
            elif isinstance(term, Concept):
                members = tuple(name for name in names if values[name])
                results[term] = FeatureValue(term, len(members), members)
            else:
                results[term] = FeatureValue(term, None, values=values)
    return [results[term] for term in terms]


def _mdp(domain: str | Path | RelationalMDP, instance: InstanceName | None) -> RelationalMDP:
    if isinstance(domain, RelationalMDP):
        return domain
    return RelationalMDP(read_problem(domain, instance))


def _check_choice(what: str, choice: str | None, known: list[str]) -> None:
    if choice is not None and choice not in known:
        hint = did_you_mean(choice, known) or f"choose from: {'; '.join(known)}"
        raise RelplanError(f"there is no {what} '{choice}'", hint=hint)
