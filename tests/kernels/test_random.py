import numpy as np
from scipy import stats

from relplan.kernels.random import derive, episode_streams, mix, uniform


def test_mix_is_splitmix64():
    # The generator's first outputs from the seed 1234567, as Rosetta Code lists them.
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert [mix(np.uint64(1234567), salt) for salt in range(3)] == published
    assert derive(np.array([1234567], np.uint64), np.arange(3)).tolist() == published


def test_nearby_seeds_and_episodes_share_no_stream():
    streams = np.concatenate([episode_streams(seed, np.arange(200)) for seed in range(-5, 45)])
    assert len(set(streams.tolist())) == len(streams)
    assert stats.kstest([uniform(stream, 0) for stream in streams], "uniform").pvalue > 1e-3
