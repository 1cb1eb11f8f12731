"""Learn SysAdmin on generated networks, then play the competition's, which it has never seen."""

import relplan
from relplan.cli.output import print_table, progress_bar

with progress_bar() as report:
    policy = relplan.train("sysadmin", seed=0, report=report)
sizes = ", ".join(stage.size for stage in policy.history.stages)
print(f"Trained in {policy.history.seconds:.0f} s, on networks of {sizes} computers.\n")

rows = []
for number in range(5, 11):
    mdp = relplan.load("SysAdmin_MDP_ippc2011", number)
    results = (relplan.evaluate(player, mdp, episodes=200) for player in (policy, "noop", "random"))
    rows.append((number, *(f"{result.mean:.0f} ± {result.ci95:.0f}" for result in results)))
print_table(("instance", "learned policy", "no action", "random"), rows)
