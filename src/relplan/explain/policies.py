"""From what users give as a policy to the policy."""

from __future__ import annotations

import math
import os
from numbers import Real
from pathlib import Path

from relplan.diagnostics import RelplanError, check_whole, did_you_mean
from relplan.mdp.interface import Policy
from relplan.mdp.rollouts import NoopPolicy, RandomPolicy

_BUILT_IN: dict[str, type[Policy]] = {"noop": NoopPolicy, "random": RandomPolicy}
_KINDS = "a policy is noop, random, the folder of a run or a rules file"


def resolve_policy(
    policy: str | Path | Policy, think: float | None = None, rollouts: int | None = None
) -> Policy:
    """`think` is the seconds of lookahead for each decision, and `rollouts` a counted budget."""
    _check_budget(think, rollouts)
    found = _find(policy)
    if think is None and rollouts is None:
        return found
    if not hasattr(found, "thinking"):
        name = f"the policy '{policy}'" if isinstance(policy, str | os.PathLike) else "this policy"
        option = "--think" if rollouts is None else "--rollouts"
        raise RelplanError(f"{name} cannot think ahead: {option} needs a learned policy")
    thinker: Policy = found.thinking(seconds=think, rollouts=rollouts)
    return thinker


def _find(policy: str | Path | Policy) -> Policy:
    if not isinstance(policy, str | os.PathLike):
        if not hasattr(policy, "actor"):
            hint = f"{_KINDS}, or an object with a method actor(mdp)"
            raise RelplanError(f"a {type(policy).__name__} is not a policy", hint=hint)
        return policy
    if isinstance(policy, str) and policy in _BUILT_IN:
        return _BUILT_IN[policy]()
    if policy and os.path.isdir(policy):  # noqa: PTH112  (unlike Path's, it never raises)
        from relplan.grl.runs import load_policy

        learned: Policy = load_policy(Path(policy))
        return learned
    if policy and os.path.exists(policy):  # noqa: PTH110
        from relplan.explain.rules.reader import load_rules

        if Path(policy).suffix == ".safetensors":
            hint = f"name the run's folder, {Path(policy).parent}"
            raise RelplanError(f"{policy} is only a part of a run", hint=hint)
        return load_rules(policy)
    hint = did_you_mean(str(policy), _BUILT_IN) or _KINDS
    raise RelplanError(f"there is no policy '{policy}'", hint=hint)


def _check_budget(think: float | None, rollouts: int | None) -> None:
    if think is not None and rollouts is not None:
        raise RelplanError("give --think or --rollouts, not both")
    if think is not None and not (isinstance(think, Real) and 0 < think < math.inf):
        raise RelplanError(f"--think must be a number of seconds above 0, not {think!r}")
    if rollouts is not None:
        check_whole("--rollouts", rollouts)
