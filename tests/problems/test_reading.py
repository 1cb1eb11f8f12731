import pytest

from relplan.diagnostics import RelplanError, Source
from relplan.domains import catalog
from relplan.grammar.formatter import format_rddl
from relplan.grammar.rddl import read_rddl
from relplan.grammar.tokens import tokenize
from relplan.model.printer import print_domain, print_instance
from relplan.problems.reading import read_domain, read_problem, read_problems
from relplan.store import read_source

SAMPLE = ("Tamarisk_POMDP_ippc2014", "ChromaticDice_ippc2018", "HVAC_ippc2023", "Pendulum_gym")


def assert_reads_prints_and_formats(name, numbers):
    problems = read_problems(name, numbers)
    assert len(problems) == len(numbers) > 0
    domain = Source("domain", print_domain(problems[0].domain))
    instances = [Source("instance", print_instance(each.instance)) for each in problems]
    assert list(read_rddl(domain, instances).sound_problems()) == problems
    for path in catalog.domain_path(name), *map(catalog.numbered_instances(name).get, numbers):
        written = read_source(path)
        formatted = Source("formatted", format_rddl(written))
        before, after = ([t.text.rstrip() for t in tokenize(each)] for each in (written, formatted))
        assert before == after
        assert format_rddl(formatted) == formatted.text


@pytest.mark.parametrize("name", SAMPLE)
def test_sample_of_the_repository(name):
    assert_reads_prints_and_formats(name, catalog.instance_numbers(name)[:1])


@pytest.mark.corpus
@pytest.mark.parametrize("name", catalog.repository_names())
def test_whole_repository(name):
    assert_reads_prints_and_formats(name, catalog.instance_numbers(name))


def test_every_repository_domain_has_a_name():
    assert len(catalog.repository_names()) >= 110
    assert catalog.instance_numbers("WildlifePreserve_p7_ippc2018") != []


@pytest.mark.parametrize(("name", "original"), catalog.ORIGINALS.items())
def test_bundled_names_have_the_competitions_instances(name, original):
    assert catalog.instance_numbers(name) == list(range(1, 11))
    assert read_problem(name, 5).instance == read_problem(original, "5").instance
    assert (catalog.bundled_name(name), catalog.bundled_name(original)) == (name, None)


def test_numbers_ranges_and_paths_mix():
    path = catalog.numbered_instances("sysadmin")[2]
    problems = read_problems("sysadmin", ["9-10", 1, path, str(path)])
    assert [each.instance.name.split("_")[-1] for each in problems] == ["9", "10", "1", "2", "2"]
    assert read_problem("sysadmin") == problems[2]


def test_a_file_wins_over_a_name_but_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sysadmin").mkdir()
    (tmp_path / "wildfire").write_text("domain mine { reward = 0; }")
    assert catalog.bundled_name("sysadmin") == "sysadmin"
    assert catalog.bundled_name("wildfire") is None
    assert read_domain("wildfire").name == "mine"


@pytest.mark.parametrize(
    ("domain", "instance", "words"),
    [
        ("sysadmn", 1, "did you mean 'sysadmin'"),
        ("Tamarisk", 1, "Tamarisk_MDP_ippc2014"),
        ("missing.rddl", None, "cannot read missing.rddl"),
        (".", None, "is a folder"),
        ("sysadmin", 11, "no instance 11"),
        ("sysadmin", "7-5", "write 5-7"),
        ("sysadmin", "5-7", "one instance is needed"),
        ("sysadmin", "1,3-4", "write 1 3-4"),
        ("sysadmin", catalog.domain_path("gripper"), "is PDDL, but the domain is RDDL"),
        ("gripper", catalog.domain_path("sysadmin"), "is RDDL, but the domain is PDDL"),
        ("sysadmin", 1.5, "a path or a number"),
        (None, 1, "a path or a name"),
        (catalog.domain_path("sysadmin"), 1, "give the instance's file"),
    ],
)
def test_bad_names(domain, instance, words):
    with pytest.raises(RelplanError, match=words):
        read_problem(domain, instance)
