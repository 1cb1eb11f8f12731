"""The kernel cache, as separate processes meet it."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
from factors import FACTOR
from relplan.kernels.cache import kernel

@kernel
def scaled(x):
    return x * FACTOR

print(scaled(7), sum(scaled.stats.cache_hits.values()))
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "factors.py").write_text("FACTOR = 2")

    def process(cache="cache"):
        environment = os.environ | {"RELPLAN_CACHE": str(tmp_path / cache)}
        command = [sys.executable, "-B", tmp_path / "script.py"]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    return process


def result_and_hits(process):
    return tuple(map(int, process.communicate()[0].split()))


def test_entries_are_shared_and_rebuilt_when_damaged_or_stale(start, tmp_path):
    together = [start(), start()]
    assert [result_and_hits(process)[0] for process in together] == [14, 14]
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert result_and_hits(start()) == (14, 0)
    assert result_and_hits(start()) == (14, 1)
    (tmp_path / "factors.py").write_text("FACTOR = 3")
    assert result_and_hits(start()) == (21, 0)


def test_a_cache_that_cannot_be_written_only_costs_time(start):
    assert result_and_hits(start("script.py/cache")) == (14, 0)
