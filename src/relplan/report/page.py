"""A run as one HTML page that needs no network."""

from __future__ import annotations

from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import jinja2

from relplan.diagnostics import RelplanError
from relplan.dl.english import gloss
from relplan.dl.sorts import sort_name
from relplan.dl.syntax import Feature
from relplan.dl.wording import symbols
from relplan.explain.grounds import Grounds, Instances, learned
from relplan.explain.importance import Explanation, rank_features, scrambler_for, with_interval
from relplan.explain.rules.distillation import MOST_RULES, compare
from relplan.explain.rules.policy import Rules
from relplan.explain.rules.reader import load_rules
from relplan.explain.rules.search import search
from relplan.grl.policy import LearnedPolicy
from relplan.modsel.modules import MODULES_FILE, Modules, load_modules
from relplan.report.charts import image_address, learning_chart, size_chart
from relplan.report.module_figures import module_figures
from relplan.report.replay import replay
from relplan.report.sizes import climb
from relplan.store import refuse_overwrite, write_atomically

_REASON_GROUPS = 12


@dataclass(frozen=True)
class Report:
    html: str = field(repr=False)

    def save(self, path: str | Path, force: bool = False) -> None:
        refuse_overwrite(path, force)
        write_atomically(path, self.html.encode(errors="replace"))

    def _repr_html_(self) -> str:
        size = 'style="width: 100%; height: 900px; border: 0"'
        return f'<iframe sandbox="allow-scripts" {size} srcdoc="{escape(self.html)}"></iframe>'


def make_report(
    run: LearnedPolicy | Modules | str | Path,
    instances: Instances = None,
    *,
    out: str | Path | None = None,
    rules: Rules | str | Path | None = None,
    domain: str | Path | None = None,
    seed: int = 0,
    force: bool = False,
) -> Report:
    """The page of a policy or of modules. Rules are distilled, unless some are given."""
    if out is not None:
        refuse_overwrite(out, force)
    if isinstance(run, str | Path) and Path(run, MODULES_FILE).is_file():
        run = load_modules(run)
    if not isinstance(run, Modules):
        report = _policy_page(Grounds(learned(run), instances, domain, seed), rules)
    elif instances or rules or domain:
        raise RelplanError("a report on modules takes no instances, domain or rules")
    else:
        report = _modules_page(run)
    if out is not None:
        report.save(out, force)
    return report


def _render(template: str, **content: Any) -> Report:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("relplan.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return Report(environment.get_template(template).render(content))


def _modules_page(modules: Modules) -> Report:
    figures = {name: image_address(each, "png") for name, each in module_figures(modules).items()}
    headers, rows = modules.table()
    cells = [[f"{c:.4g}" if isinstance(c, float) else c for c in row] for row in rows]
    content = {"modules": modules, "figures": figures, "headers": headers, "rows": cells}
    return _render("modules.html", title=modules.name, **content)


def _policy_page(grounds: Grounds, given: Rules | str | Path | None) -> Report:
    policy = grounds.policy
    if isinstance(given, str | Path):
        given = load_rules(given).for_domain(policy.vocabulary)
    rules = search(grounds, MOST_RULES) if given is None else given
    distilled = compare(grounds, rules)
    scrambler = scrambler_for(grounds)
    ranking = rank_features(grounds, scrambler)
    rungs = climb(grounds, {"network": policy, "rules": rules})

    leaders = [each.feature for each in ranking.features]
    group_of = {group.features[0]: group for group in scrambler.groups}
    groups = [group_of[feature] for feature in leaders[:_REASON_GROUPS]]
    episode = replay(grounds, scrambler, groups, [*rules.features, *leaders, *policy.features])
    return _render(
        "policy.html",
        title=grounds.own[0].problem.domain.name,
        policy=policy,
        history=policy.history,
        learning=image_address(learning_chart(policy.history)),
        sizes=image_address(size_chart(rungs, are_sizes=not grounds.given)),
        rungs=rungs,
        ranking=ranking,
        gain=with_interval(ranking.mean - ranking.floor, None),
        features=_feature_rows(ranking, rules),
        distilled=distilled,
        rules=[
            zip(lines, [None, *(probe.feature for probe in rule.probes)], strict=True)
            for rule, lines in zip(rules.rules, rules.lines(), strict=True)
        ],
        rules_are_given=given is not None,
        episode=episode,
    )


def _feature_rows(ranking: Explanation, rules: Rules) -> list[dict[str, Any]]:
    """Each group's leader with those alike under it, and then what only the rules use."""

    def row(feature: Feature, **more: Any) -> dict[str, Any]:
        words = {"symbols": symbols(feature), "gloss": gloss(feature)}
        return {"text": str(feature), "sort": sort_name(feature.sort), **words, **more}

    rows = {}
    for each in ranking.features:
        lost = "" if each.return_lost is None else with_interval(each.return_lost, each.ci95)
        rows[each.feature] = row(each.feature, effect=each, lost=lost)
        rows |= {other: row(other, note="near-duplicate") for other in each.alike}
    for feature in rules.features:
        rows.setdefault(feature, row(feature, note="only in the rules"))
    return [*rows.values()]
