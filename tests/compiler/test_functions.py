"""Functions and matrix operators against numpy."""

import numpy as np
import pytest
from scipy import special

from relplan.diagnostics import RelplanError
from tests.compiler.small import declare, idle, small_mdp, values

FUNCTIONS = {
    "exp[x * 170]": lambda x, _: np.exp(x * 170),
    "ln[abs[x]] + sqrt[abs[y]]": lambda x, y: np.log(abs(x)) + np.sqrt(abs(y)),
    "round[x] + 10 * ceil[y] + 100 * sgn[x]": lambda x, y: (
        x.round() + 10 * np.ceil(y) + 100 * np.sign(x)
    ),
    "sin[x] + cos[y] + tan[x]": lambda x, y: np.sin(x) + np.cos(y) + np.tan(x),
    "asin[x / 4] + acos[y / 4] + atan[x]": lambda x, y: (
        np.arcsin(x / 4) + np.arccos(y / 4) + np.arctan(x)
    ),
    "sinh[x] + cosh[y] + tanh[x]": lambda x, y: np.sinh(x) + np.cosh(y) + np.tanh(x),
    "lngamma[abs[x]] + gamma[abs[y]]": lambda x, y: special.gammaln(abs(x)) + special.gamma(abs(y)),
    "div[floor[x * 9], 4] + mod[floor[y * 9], -4] / 8": lambda x, y: (
        x * 9 // 4 + np.floor(y * 9) % -4 / 8
    ),
    "fmod[x, y]": np.mod,
    "pow[abs[x], y] + pow[x, 2] + pow[y, 3]": lambda x, y: abs(x) ** y + x**2 + y**3,
    "log[abs[x], 3] + hypot[x, y]": lambda x, y: np.log(abs(x)) / np.log(3) + np.hypot(x, y),
    "avg_{?i : item} x + (?i == $a)": lambda x, _: x + 1 / 3,
}


def test_functions_equal_numpy():
    names = [f"out{number}" for number in range(len(FUNCTIONS))]
    cpfs = "".join(f"{name}' = {text};" for name, text in zip(names, FUNCTIONS, strict=True))
    mdp = small_mdp(declare("state", "real", "x", "y", *names), f"x' = x; y' = y; {cpfs}")
    states = mdp.reset(200)
    states.numbers[:2] = np.random.default_rng(0).uniform(-4, 4, (2, 200))
    states.numbers[0, :4] = 0.5, 1.5, 2.5, -0.5
    mdp.step(states, idle(states))
    for found, (text, function) in zip(states.numbers[2:], FUNCTIONS.items(), strict=True):
        np.testing.assert_allclose(found, function(*states.numbers[:2]), rtol=1e-12, err_msg=text)


@pytest.fixture(scope="module")
def algebra():
    """Each operator on one matrix for each `side`. Only `strict` episodes need an inverse."""
    names = "m", "inv", "pinv", "chol"
    return small_mdp(
        declare("state", "real", *(f"{name}(side, item, item)" for name in names), "volume(side)")
        + declare("state", "bool", "strict"),
        """inv'(?s, ?r, ?c) = if (strict) then inverse[row=?r, col=?c][m(?s, ?r, ?c)] else 0;
        chol'(?s, ?r, ?c) =
            if (strict) then cholesky[row=?c, col=?r][1 / (1 / m(?s, ?c, ?r))] else 0;
        pinv'(?s, ?r, ?c) = pinverse[row=?r, col=?c][m(?s, ?r, ?c)];
        volume'(?s) = det_{?r : item, ?c : item} m(?s, ?r, ?c);
        m'(?s, ?r, ?c) = m(?s, ?r, ?c); strict' = strict;""",
        types="side : {@left, @right};",
    )


def transformed(mdp, matrices, strict):
    states = mdp.reset(len(matrices))
    values(mdp, states, "m")[:], states.flags[:] = matrices.reshape(len(matrices), -1).T, strict
    mdp.step(states, idle(states))
    return lambda name: values(mdp, states, name).T.ravel()


def test_matrix_operators_equal_numpy(algebra):
    roots = np.random.default_rng(0).normal(size=(40, 2, 3, 3))
    matrices = roots @ roots.mT + np.triu(roots, 1)
    result = transformed(algebra, matrices, strict=True)
    assert result("inv") == pytest.approx(np.linalg.inv(matrices).ravel())
    assert result("pinv") == pytest.approx(np.linalg.inv(matrices).ravel())
    assert result("chol") == pytest.approx(np.linalg.cholesky(matrices).mT.ravel())
    assert result("volume") == pytest.approx(np.linalg.det(matrices).ravel())


def test_a_singular_matrix_is_a_fault_only_where_its_inverse_is_read(algebra):
    matrices = np.array([[[[1, 2, 3], [2, 4, 6], [0, 1, 1]], np.zeros((3, 3))]])
    result = transformed(algebra, matrices, strict=False)
    assert result("pinv") == pytest.approx(np.linalg.pinv(matrices).ravel())
    assert not result("volume").any()
    with pytest.raises(RelplanError, match=r"(inverse|cholesky) is not defined.*\(@left, a, a\)"):
        transformed(algebra, matrices, strict=True)


def test_a_matrix_must_be_square():
    with pytest.raises(RelplanError, match=r"must be square.*3 rows \(item\) and 2 columns"):
        small_mdp(
            declare("state", "real", "x"),
            "x' = det_{?r : item, ?c : side} x;",
            types="side : {@left, @right};",
        )
