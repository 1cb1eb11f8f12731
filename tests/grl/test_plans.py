"""Plans from policies, checked by unified-planning's validator."""

import numpy as np
import pytest
from unified_planning.engines import SequentialPlanValidator
from unified_planning.io import PDDLReader

from relplan.diagnostics import RelplanError
from relplan.domains.catalog import domain_path
from relplan.generators.curriculum import instance_source
from relplan.grammar.pddl.printer import print_pddl_problem
from relplan.grl.plans import plan
from relplan.mdp.optimum import OptimalPolicy, solve
from relplan.problems.relational import RelationalMDP, load
from tests.grammar.pddl.samples import COURIER, ROUND, compiled, edited, with_goal


class Prefers:
    """Scores an action by the first of some words that its name has."""

    def __init__(self, *words):
        self.words = words

    def scorer(self, mdp):
        names = map(mdp.choice_name, range(mdp.choice_count))
        ranks = [[word in name for word in (*self.words, "")].index(True) for name in names]
        scores = -np.array(ranks, np.float32)[:, None]
        return lambda states, chosen, legal: np.where(legal, scores, -np.inf)


def validated(domain, problem, found):
    reader = PDDLReader()
    theirs = reader.parse_problem_string(domain, problem)
    steps = reader.parse_plan_string(theirs, found.text())
    result = SequentialPlanValidator().validate(theirs, steps)
    assert result.status.name == "VALID"
    return result


def drawn(name, size, seed=0):
    return RelationalMDP(instance_source(name).draw(size, seed))


@pytest.mark.parametrize("name", ["gripper", "blocksworld", "spanner"])
def test_an_optimal_policy_gives_a_valid_shortest_plan(name):
    mdp = drawn(name, (4,))
    found = plan(OptimalPolicy(), mdp)
    assert len(found.actions) == found.cost == -solve(mdp).value and not found.backtracks
    assert found.text().endswith(f")\n; cost = {len(found.actions)} (unit cost)\n")
    validated(domain_path(name).read_text("utf-8"), print_pddl_problem(mdp.problem), found)


def test_free_actions_do_not_trap_the_search():
    found = plan(Prefers("take", "rest", "ride"), compiled(COURIER, ROUND), horizon=500)
    assert [*validated(COURIER, ROUND, found).metric_evaluations.values()] == [found.cost]
    assert "(general cost)" in found.text()


def test_backtracking_mends_an_early_mistake():
    mdp = drawn("spanner", (8, 8, 6))
    careful = plan(Prefers("pickup", "tighten", "walk"), mdp)
    assert (len(careful.actions), careful.backtracks) == (8 + 7 + 8, 0)
    # This policy leaves one spanner behind. Trying every order of the others would take 7! paths.
    hasty = Prefers(*(f"spanner{number}, man1)" for number in range(2, 9)), "tighten", "walk")
    found = plan(hasty, mdp)
    assert found.backtracks and len(found.actions) == len(careful.actions)


def test_plans_use_the_users_names():
    domain = edited(COURIER, "(:action take", "(:action HELD")
    found = plan(Prefers("card"), compiled(domain, with_goal("(held card)")))
    assert found.actions == ("(held card mill)",)


def test_a_goal_that_holds_needs_no_steps():
    found = plan(Prefers(), compiled(COURIER, with_goal("(here mill)")), horizon=0)
    assert found.solved and found.text() == "; cost = 0 (unit cost)\n"


def test_failures_say_why(tmp_path):
    impossible = compiled(
        domain_path("blocksworld").read_text(),
        """(define (problem p) (:objects a b) (:goal (and (on a b) (on b a)))
             (:init (handempty) (clear a) (clear b) (ontable a) (ontable b)))""",
    )
    assert "no reachable state (5 in all)" in plan(Prefers(), impossible).failure
    mdp = drawn("gripper", (3,))
    assert "horizon of 2 steps" in plan(Prefers(), mdp, horizon=2).failure
    found = plan(Prefers(), mdp, budget=3)
    assert "budget of 3 states" in found.failure and found.expanded == 3 and not found.actions
    with pytest.raises(RelplanError, match="no plan was found"):
        found.save(tmp_path / "plan")
    assert not (tmp_path / "plan").exists()


def test_what_has_no_plan_is_refused():
    risky = edited(COURIER, ":effect (held ?i)", ":effect (oneof (held ?i) (tired))")
    with pytest.raises(RelplanError, match=r"d.pddl:18:.*oneof"):
        plan(Prefers(), compiled(risky, ROUND))
    with pytest.raises(RelplanError, match="plans are for PDDL"):
        plan(Prefers(), load("sysadmin", 1))
    with pytest.raises(RelplanError, match="horizon must be a whole number"):
        plan(Prefers(), drawn("gripper", (3,)), horizon=-1)
