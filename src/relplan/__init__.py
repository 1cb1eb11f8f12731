"""Symbolic relational planning. Names load on first use, so that importing is instant.

No name here may be that of a subpackage, such as `explain`: importing it would rebind the name.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from relplan.diagnostics import RelplanError as RelplanError
    from relplan.domains.starter import new_domain as new_domain
    from relplan.experiments.results import Experiment as Experiment
    from relplan.experiments.running import experiment as experiment
    from relplan.explain.decisions import explain_decision as explain_decision
    from relplan.explain.episodes import simulate as simulate
    from relplan.explain.evaluation import evaluate as evaluate
    from relplan.explain.importance import explain_features as explain_features
    from relplan.explain.rules.distillation import distill as distill
    from relplan.explain.rules.reader import load_rules as load_rules
    from relplan.generators.builder import InstanceBuilder as InstanceBuilder
    from relplan.generators.files import generate as generate
    from relplan.grl.plans import plan as plan
    from relplan.grl.policy import LearnedPolicy as LearnedPolicy
    from relplan.grl.runs import load_policy as load_policy
    from relplan.grl.training import train as train
    from relplan.mdp.flat import flattened as flattened
    from relplan.mdp.interface import MDP as MDP
    from relplan.mdp.interface import Actions as Actions
    from relplan.mdp.interface import Policy as Policy
    from relplan.mdp.interface import States as States
    from relplan.mdp.optimum import solve as solve
    from relplan.model.printer import print_domain as print_domain
    from relplan.model.printer import print_expression as print_expression
    from relplan.model.printer import print_instance as print_instance
    from relplan.modsel.modules import Modules as Modules
    from relplan.modsel.modules import load_modules as load_modules
    from relplan.modsel.organization import organize as organize
    from relplan.modsel.organization import route as route
    from relplan.problems.checking import check as check
    from relplan.problems.environments import make_env as make_env
    from relplan.problems.environments import make_vec as make_vec
    from relplan.problems.features import feature_value as feature_value
    from relplan.problems.features import features as features
    from relplan.problems.formatting import format_files as format_files
    from relplan.problems.reading import read_domain as read_domain
    from relplan.problems.reading import read_problem as read_problem
    from relplan.problems.reading import read_problems as read_problems
    from relplan.problems.relational import load as load
    from relplan.problems.world import read_world as read_world
    from relplan.report.page import make_report as make_report

    modules = organize
else:
    _HOMES = {
        "Actions": "mdp.interface.Actions",
        "Experiment": "experiments.results.Experiment",
        "InstanceBuilder": "generators.builder.InstanceBuilder",
        "LearnedPolicy": "grl.policy.LearnedPolicy",
        "MDP": "mdp.interface.MDP",
        "Modules": "modsel.modules.Modules",
        "Policy": "mdp.interface.Policy",
        "RelplanError": "diagnostics.RelplanError",
        "States": "mdp.interface.States",
        "check": "problems.checking.check",
        "distill": "explain.rules.distillation.distill",
        "evaluate": "explain.evaluation.evaluate",
        "experiment": "experiments.running.experiment",
        "explain_decision": "explain.decisions.explain_decision",
        "explain_features": "explain.importance.explain_features",
        "feature_value": "problems.features.feature_value",
        "features": "problems.features.features",
        "flattened": "mdp.flat.flattened",
        "format_files": "problems.formatting.format_files",
        "generate": "generators.files.generate",
        "load": "problems.relational.load",
        "load_modules": "modsel.modules.load_modules",
        "load_policy": "grl.runs.load_policy",
        "load_rules": "explain.rules.reader.load_rules",
        "make_env": "problems.environments.make_env",
        "make_report": "report.page.make_report",
        "make_vec": "problems.environments.make_vec",
        "modules": "modsel.organization.organize",
        "new_domain": "domains.starter.new_domain",
        "organize": "modsel.organization.organize",
        "plan": "grl.plans.plan",
        "print_domain": "model.printer.print_domain",
        "print_expression": "model.printer.print_expression",
        "print_instance": "model.printer.print_instance",
        "read_domain": "problems.reading.read_domain",
        "read_problem": "problems.reading.read_problem",
        "read_problems": "problems.reading.read_problems",
        "read_world": "problems.world.read_world",
        "route": "modsel.organization.route",
        "simulate": "explain.episodes.simulate",
        "solve": "mdp.optimum.solve",
        "train": "grl.training.train",
    }
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'relplan' has no attribute {name!r}")
        module, _, attribute = _HOMES[name].rpartition(".")
        globals()[name] = getattr(import_module(f"relplan.{module}"), attribute)
        return globals()[name]

    def __dir__():
        return __all__
