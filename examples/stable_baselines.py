"""Train Stable-Baselines3's PPO on an RDDL instance, through Gymnasium.

pip install stable-baselines3
python examples/stable_baselines.py
"""

from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import relplan

mdp = relplan.load("sysadmin", 1)
check_env(relplan.make_env(mdp))

envs = make_vec_env(lambda: relplan.make_env(mdp), n_envs=16, seed=0)
model = PPO(
    "MultiInputPolicy", envs, n_steps=80, batch_size=320, gamma=0.9, learning_rate=3e-3, seed=0
)
model.learn(40_000)

print(f"random: {relplan.evaluate('random', mdp).mean:.1f}")
print(f"PPO:    {evaluate_policy(model, envs, n_eval_episodes=100)[0]:.1f}")
