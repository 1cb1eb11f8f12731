"""The rules file, and acting on it."""

import json
import operator

import numpy as np
import pytest

from relplan.diagnostics import RelplanError, Source
from relplan.dl.pool import enumerate_pool
from relplan.dl.sampling import sample_states
from relplan.explain.episodes import simulate
from relplan.explain.evaluation import evaluate
from relplan.explain.rules.acting import Lists, Player
from relplan.explain.rules.policy import Rules
from relplan.explain.rules.reader import RulesFile, load_rules
from relplan.explain.rules.syntax import Condition, Preference, Probe, Rule
from relplan.generators.files import generate
from relplan.mdp.structure import vocabulary_of
from relplan.problems.features import feature_values
from relplan.problems.reading import read_domain
from relplan.problems.relational import load
from tests.explain.runs import GRIPPER_RULES, rules_of, run

REBOOT = """rules version 1
// Restart what matters most.
do reboot(x)
  where x is not running
  prefer highest #CONNECTED.running of x
otherwise nothing
"""
COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


@pytest.fixture(scope="module")
def network():
    return load("sysadmin", 1)


def random_rules(rng, pool, vocabulary, actions):
    def probe():
        feature = [*pool, None][rng.integers(len(pool) + 1)]
        return Probe(feature, tuple(range(len(feature.sort))) if feature else ())

    def condition():
        about = probe()
        if about.is_bit:
            return Condition(about, *[(">=", 1), ("<=", 0)][rng.integers(2)])
        return Condition(about, rng.choice([*COMPARE]).item(), float(rng.integers(4)))

    rules = [
        Rule(
            rng.choice(actions).item(),
            tuple(condition() for _ in range(rng.integers(4))),
            tuple(Preference(probe(), bool(rng.integers(2))) for _ in range(rng.integers(3))),
        )
        for _ in range(rng.integers(4))
    ]
    return Rules(vocabulary, tuple(rules))


def by_definition(rules, mdp, state):
    """The name of the first choice, from each feature's value by the names of objects."""
    known = dict(zip(rules.features, feature_values(rules.features, mdp, state), strict=True))

    def value(probe, name):
        if probe.feature is None:
            return mdp.horizon - state.steps[0]
        found, element = known[probe.feature], name[name.index("(") :]
        element = element if "," in element else element.strip("()")
        if not probe.places:
            return found.value
        return found.values[element] if found.members is None else int(element in found.members)

    names = [mdp.choice_name(choice) for choice in np.flatnonzero(mdp.legal(state)[:, 0])]
    for action, conditions, preferences in rules.rules:
        fitting = [
            name
            for name in names
            if name.startswith(f"{action}(")
            if all(COMPARE[sign](value(probe, name), bound) for probe, sign, bound in conditions)
        ]
        if fitting:
            return max(
                fitting, key=lambda n: [value(p, n) * (1 if up else -1) for p, up in preferences]
            )
    return mdp.choice_name(0)


@pytest.mark.parametrize("domain", ["sysadmin", "wildfire"])
def test_random_rules_act_as_defined_also_from_their_text_and_side_by_side(domain):
    mdp, rng = load(domain, 1), np.random.default_rng(0)
    vocabulary, states = mdp.structure.vocabulary, sample_states(mdp, 4)
    sort = ("computer",) if domain == "sysadmin" else ("x_pos", "y_pos")
    pool = [f for f in enumerate_pool([(mdp.structure, states)], k=3) if f.sort in (sort, ())]
    lists = [random_rules(rng, pool, vocabulary, [*mdp.structure.actions]) for _ in range(40)]
    batch = states.take(np.tile(np.arange(len(states)), len(lists)))
    together = Player(Lists([each.rules for each in lists], vocabulary), mdp).act(batch).choices
    assert len(np.unique(together)) > 5
    for rules, picks in zip(lists, together[0].reshape(len(lists), -1), strict=True):
        wanted = [by_definition(rules, mdp, states.take([at])) for at in range(len(states))]
        assert [*map(mdp.choice_name, picks)] == wanted
        read = RulesFile(Source("text", rules.text()))
        assert read.actor(mdp)(states).choices[0].tolist() == picks.tolist()
        assert rules_of("\n".join(rules.sentences()), vocabulary) == read.for_domain(vocabulary)


def test_rules_fill_a_step_with_several_actions_and_can_stop():
    mdp = load("academic-advising", 2)
    vocabulary = mdp.structure.vocabulary
    take = "do takeCourse(c); where c is PROGRAM_REQUIREMENT"
    stop = "do nothing; where count(chosen[takeCourse]) >= 1\n"
    both, one = (rules_of(t, vocabulary).actor(mdp)(mdp.reset(1)) for t in (take, stop + take))
    assert mdp.max_choices == 2
    assert len(mdp.names.action(both)) == 2
    assert len(mdp.names.action(one)) == 1


def test_an_enum_action_has_its_value_as_its_last_argument(tmp_path):
    (tmp_path / "lamp.rddl").write_text("""
    domain lamp {
        types { mode : {@off, @low, @high}; };
        pvariables {
            level : { state-fluent, mode, default = @off };
            set : { action-fluent, mode, default = @off };
        };
        cpfs { level' = set; };
        reward = (set == @high);
    }
    non-fluents none { domain = lamp; }
    instance one { domain = lamp; non-fluents = none; horizon = 6; discount = 1.0; }""")
    mdp = load(tmp_path / "lamp.rddl")
    text = "do set(m); where m is not level; prefer m is is[mode,@high]"
    steps = simulate(rules_of(text, mdp.structure.vocabulary), mdp).steps
    assert [step.action["set"] for step in steps] == ["@high", "@low"] * 3


def test_commands_take_a_rules_file(tmp_path, network):
    path = tmp_path / "reboot.rules"
    path.write_text(REBOOT)
    result = json.loads(run("evaluate", "sysadmin", 1, "--policy", path, "--json").stdout)
    mean = result["results"][0]["mean"]
    assert mean == evaluate(path, network).mean
    assert 325 < mean < 355  # The optimum is 342.7, and doing nothing earns 158.
    assert "reboot(c" in run("simulate", "sysadmin", 1, "--policy", path).stdout
    down = {f"running___c{number}": number != 4 for number in range(1, 11)}
    assert load_rules(path).agent("sysadmin", 1).sample_action(down) == {"reboot___c4": True}
    assert "cannot think" in run("evaluate", "sysadmin", "--policy", path, "--rollouts", 2).stderr
    wrong = run("evaluate", "wildfire", "--policy", path)
    assert wrong.exit_code == 1
    assert "reboot.rules:3:4: error: there is no Boolean or enum action 'reboot'" in wrong.stderr


def test_rules_plan_with_actions_of_several_arguments(tmp_path):
    problem = generate("gripper", [6], out=tmp_path).files[0]
    (tmp_path / "rules").write_text(f"rules version 1\n{GRIPPER_RULES}")
    found = run("plan", "gripper", problem, "--policy", tmp_path / "rules", "--json")
    plan = json.loads(found.stdout)
    assert plan["solved"]
    assert plan["backtracks"] == 0
    assert len(plan["plan"]) <= 4 * 6


def test_a_tuple_that_no_action_or_fact_has_is_refused():
    vocabulary = vocabulary_of(read_domain("gripper"))
    with pytest.raises(RelplanError, match=r"write \(b, r, h\) is holds\[object,object,object\]"):
        rules_of("do drop(b, r, h); where (b, r) is holds[object,object](at, 1, 2)", vocabulary)


def test_where_no_rule_applies_and_nothing_is_illegal_a_legal_choice_is_taken(tmp_path):
    mdp = load("gripper", generate("gripper", [2], out=tmp_path).files[0], horizon=5)
    assert evaluate(rules_of("", mdp.structure.vocabulary), mdp, 1).steps == 5


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + REBOOT.replace("\n", "\r\n").encode(),
        REBOOT.replace("\n", "\r").encode(),
        REBOOT.replace(" ", "\t").encode(),
        REBOOT.replace(" ", "\u00a0 ").encode(),
        b"// caf\xe9\n\n" + REBOOT.replace("running\n", "running ; // down\n").encode().rstrip(),
    ],
)
def test_a_file_as_people_save_it(tmp_path, network, saved):
    (tmp_path / "rules").write_bytes(saved)
    vocabulary = network.structure.vocabulary
    clean = RulesFile(Source("clean", REBOOT)).for_domain(vocabulary)
    assert load_rules(tmp_path / "rules").for_domain(vocabulary) == clean


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("do ^rebot(x); where x is running", "did you mean 'reboot'"),
        ("do ^reboot", "takes the arguments (computer)"),
        ("do reboot(^?x)", "a name of its own"),
        ("do reboot(x) ^where x is running", "own lines"),
        ("do reboot(x); ^were x is running", "did you mean 'where'"),
        ("^where x is running", "needs a 'do ACTION'"),
        ("do reboot(x); where x is not ^runing", "did you mean 'running'"),
        ("do reboot(x); where ^y is running", "no argument 'y'"),
        ("do reboot(x); where x is^", "ends too soon"),
        ("do reboot(x); where ^running", "write x is running"),
        ("do reboot(x); where ^running of x", "write x is running"),
        ("do reboot(x); where ^#CONNECTED.running of x", "compare it"),
        ("do reboot(x); where ^running of x > 1", "a number is needed"),
        ("do reboot(x); where #CONNECTED.running of x >= ^two", "a number is needed"),
        ("do reboot(x); where #CONNECTED.running of x ^!= 2", "compare with"),
        ("do reboot(x); where ^count(running) of x >= 2", "x has the sort computer"),
        ("do reboot(x); prefer ^#CONNECTED.running of x", "needs a direction"),
        ("otherwise ^reboot(x)", "no conditions"),
        ("otherwise nothing; ^do nothing", "no rule can follow"),
    ],
)
def test_a_fault_has_its_caret(network, marked, words):
    with pytest.raises(RelplanError) as caught:
        rules_of(marked.replace("^", ""), network.structure.vocabulary)
    (fault,) = caught.value.diagnostics
    assert (fault.at.line, fault.at.column) == (2, marked.index("^") + 1)
    assert words in str(fault)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a rules file"),
        ("do reboot(x)", "starts with 'rules version 1'"),
        ("rules version 2", "upgrade relplan"),
        ("rules version 1" + "; do nothing" * 3000, "at most 2000 statements"),
        ("rules version 1; where " + "not " * 3000, "at most 10000 characters"),
    ],
    ids=range(5),
)
def test_other_files_are_refused_before_they_meet_a_domain(text, words):
    with pytest.raises(RelplanError, match=words):
        RulesFile(Source("file", text))
