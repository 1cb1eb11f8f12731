"""The one MDP interface, its tabular form, exact solvers, rollouts and Gymnasium adapters."""
