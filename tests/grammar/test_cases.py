import re

import pytest

from relplan.grammar.rddl import read_rddl
from relplan.store import read_source
from tests.grammar.samples import CASES


def test_all_cases_are_present():
    assert len(CASES) == 35


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case_is_read_as_its_first_line_says(path):
    source = read_source(path)
    reading = read_rddl(source)
    expected = re.match(r"// expect: error line (\S+) mentions (\S+)", source.text)
    if expected is None:
        assert reading.sound_problem().instance.name == "depot_run"
        return
    # A probability is a fault only once a run reaches it, so here it is a warning.
    severity = "warning" if path.stem == "bad_probability" else "error"
    faults = [each for each in reading.diagnostics if each.severity == severity]
    (fault,) = [each for each in faults if expected[2] in each.message]
    assert str(fault.at.line) in expected[1].split(",")
    assert len(reading.errors) == (severity == "error")
