"""One run, on whichever worker gets it. Whatever it has finished before is read, not redone."""

from __future__ import annotations

import contextlib
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from relplan.diagnostics import RelplanError
from relplan.experiments.design import BASELINES, Measurement, Run
from relplan.explain.evaluation import evaluate
from relplan.grl.policy import LearnedPolicy
from relplan.grl.training import train
from relplan.model.depth import allow_deep_expressions
from relplan.problems.reading import read_problem
from relplan.problems.relational import RelationalMDP
from relplan.store import load_record, save_record

_VERSION = 1


@dataclass
class Outcome:
    figures: dict[str, dict[str, Any]]  # by the measurement's key
    errors: list[str]

    def covers(self, run: Run) -> bool:
        return all(each.key in self.figures for each in run.measurements)


def kept(run: Run, out: Path) -> Outcome:
    """A record that is damaged counts as missing, since it can be measured again."""
    figures = {}
    for each in run.measurements:
        with contextlib.suppress(RelplanError):
            figures[each.key] = load_record(_record(run, each, out), "evaluation", _VERSION)[0]
    return Outcome(figures, [])


def perform(run: Run, out: Path) -> Outcome:
    """Faults are returned, so that they stop nothing else."""
    allow_deep_expressions()
    outcome = kept(run, out)
    try:
        policy = run.options["method"]
        if policy not in BASELINES:
            common = {"seed": run.seed, "threads": run.threads, **run.options}
            policy = train(run.source, out=run.folder(out), resume=True, **common)
    except Exception as error:
        outcome.errors.append(_describe("training", error))
        return outcome
    for each in run.measurements:
        try:
            if each.key not in outcome.figures:
                outcome.figures[each.key] = _measure(policy, run, each, out)
        except Exception as error:
            what = f"the evaluation '{each.evaluation}' on {each.instance}"
            outcome.errors.append(_describe(what, error))
    return outcome


def _measure(policy: LearnedPolicy | str, run: Run, what: Measurement, out: Path) -> dict[str, Any]:
    mdp = RelationalMDP(read_problem(run.source, what.source))
    with threadpool_limits(1):
        result = evaluate(policy, mdp, seed=run.seed, threads=run.threads, **what.options)
    figures = {name: value for name, value in result.to_json().items() if name != "instance"}
    if not isinstance(policy, str):
        figures |= {"train_steps": policy.history.steps, "train_seconds": policy.history.seconds}
    path = _record(run, what, out)
    save_record(path, "evaluation", _VERSION, figures, {"returns": result.returns})
    return figures


def _record(run: Run, measurement: Measurement, out: Path) -> Path:
    return run.folder(out) / "evaluations" / f"{measurement.key}.safetensors"


def _describe(what: str, error: Exception) -> str:
    is_input = isinstance(error, RelplanError)
    cause = str(error) if is_input else "".join(traceback.format_exception(error))
    return f"{what} failed\n{cause.rstrip()}"
