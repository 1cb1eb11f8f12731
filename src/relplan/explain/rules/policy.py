"""A decision list as a policy, to play, show and save."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from relplan.dl.language import language_of
from relplan.dl.syntax import Feature
from relplan.explain.rules.acting import Lists, Player
from relplan.explain.rules.printing import Line, lines_of
from relplan.explain.rules.syntax import NOTHING_WORD, VERSION, Rule, features_of
from relplan.grl.policy import ScoreFunction, matching
from relplan.mdp.interface import MDP, Actor
from relplan.mdp.structure import Vocabulary
from relplan.model.notebook import html_table
from relplan.store import refuse_overwrite, write_atomically


@dataclass(frozen=True)
class Rules:
    """A policy: the first rule that some legal choice satisfies takes the one that it prefers."""

    vocabulary: Vocabulary
    rules: tuple[Rule, ...]

    def __len__(self) -> int:
        return len(self.rules)

    @property
    def features(self) -> tuple[Feature, ...]:
        return features_of(self.rules)

    def player(self, mdp: MDP) -> Player:
        return Player(Lists([self.rules], self.vocabulary), matching(self.vocabulary, mdp))

    def actor(self, mdp: MDP) -> Actor:
        return self.player(mdp).act

    def scorer(self, mdp: MDP) -> ScoreFunction:
        return self.player(mdp).rank

    def lines(self) -> list[list[Line]]:
        """For each rule: its action, its conditions and its preferences."""
        sorts = language_of(self.vocabulary).sorts.of_action
        return [
            lines_of(rule, len(sorts[rule.action]) if rule.action else 0) for rule in self.rules
        ]

    def sentences(self) -> list[str]:
        """Each rule on one line."""
        return ["; ".join(f"{kind} {text}" for kind, text, _ in lines) for lines in self.lines()]

    def text(self, remarks: str = "") -> str:
        """The content of a rules file. `remarks` become its opening comment."""
        heading = "".join(f"// {line}".rstrip() + "\n" for line in remarks.splitlines())
        blocks = ["\n".join(map(str, lines)) for lines in self.lines()]
        return heading + "\n\n".join([f"rules version {VERSION}", *blocks, "otherwise nothing\n"])

    def save(self, path: str | Path, force: bool = False) -> None:
        refuse_overwrite(path, force)
        write_atomically(path, self.text())

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<rules: {', '.join(rule.action or NOTHING_WORD for rule in self.rules)}>"

    def _repr_html_(self) -> str:
        rows = [
            (number if line.keyword == "do" else None, *line)
            for number, lines in enumerate(self.lines(), 1)
            for line in lines
        ]
        last = None, "otherwise", NOTHING_WORD, None
        return html_table(("rule", "", "", "the feature's meaning"), [*rows, last])
