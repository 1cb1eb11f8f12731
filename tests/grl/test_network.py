"""The default method's kernels, against the same network under torch's autograd."""

import numpy as np
import pytest
import torch

from relplan.grl.default.network import Network, Shape
from relplan.grl.default.passes import Inputs, backward, forward
from relplan.grl.default.rows import UNITS, multiply

CRITIC = Shape((4, 7, 0), 3, ())
CHOOSER = Shape((4, 7, 0, 2), 3, ((0,), (1,), (3, 1, 2)))
STATES, OPTIONS = 5, 3


def random_inputs(shape, rng):
    counts = rng.integers(1, 60, (len(shape.widths), STATES))
    counts[0], counts[shape.pooled :] = 1, OPTIONS
    rows = rng.normal(size=counts.sum(axis=1) @ shape.widths).astype(np.float32)
    if not shape.heads:
        return Inputs(rows, counts, np.zeros((0, 2), np.int64))
    options = np.zeros((STATES * OPTIONS, 5), np.int64)
    options[:, 0], options[:, 1] = np.arange(STATES).repeat(OPTIONS), rng.integers(0, 3, 15)
    for option in options:
        for part, sort in enumerate(shape.heads[option[1]]):
            option[2 + part] = rng.integers(counts[sort, option[0]])
    return Inputs(rows, counts, options)


def reference(shape, weights, inputs):
    block = {name: weights[rows] for name, rows in shape.blocks.items()}
    square = {n: block[n].reshape(-1, UNITS, UNITS) for n in ("spread", "second", "heads")}
    views = shape.by_sort(inputs.rows, inputs.counts.sum(axis=1))
    rows = [
        torch.tensor(own, dtype=torch.float64).split(counts.tolist())
        for own, counts in zip(views, inputs.counts, strict=True)
    ]
    sorts, outputs = range(len(rows)), []
    for state in range(STATES):
        first = [
            (rows[s][state] @ block[f"first{s}"] + block["first_bias"][s]).relu() for s in sorts
        ]
        tops = torch.cat([each.amax(dim=0) for each in first[: shape.pooled]])
        context = (tops @ block["context"] + block["context_bias"]).relu()
        shifts = [context @ square["spread"][s] + block["second_bias"][s] for s in sorts]
        second = [(first[s] @ square["second"][s] + shifts[s]).relu() for s in sorts]
        if not shape.heads:
            worth = block["output"][::2] + rows[0][state][0, 0] * block["output"][1::2]
            outputs.append(sum((second[s] @ worth[s]).sum() for s in sorts))
            continue
        for _, kind, *elements in inputs.options[inputs.options[:, 0] == state]:
            before = sum(map(len, shape.heads[:kind]))
            parts = enumerate(shape.heads[kind])
            hidden = sum(second[s][elements[i]] @ square["heads"][before + i] for i, s in parts)
            outputs.append((hidden + block["head_bias"][kind]).relu() @ block["output"][kind])
    return torch.stack(outputs)


@pytest.mark.parametrize("shape", [CRITIC, CHOOSER], ids=["critic", "chooser"])
def test_outputs_and_gradients_equal_autograd(shape):
    rng = np.random.default_rng(0)
    network, gradient = Network(shape), Network(shape)
    network.weights[:] = rng.normal(0, 0.2, network.weights.shape)
    inputs = random_inputs(shape, rng)
    outputs, trace = forward(network.weights, shape.plan, inputs)
    slopes = rng.normal(size=len(outputs)).astype(np.float32)
    backward(network.weights, shape.plan, inputs, trace, slopes, gradient.weights)

    weights = torch.tensor(network.weights, dtype=torch.float64, requires_grad=True)
    expected = reference(shape, weights, inputs)
    (expected * torch.tensor(slopes)).sum().backward()
    np.testing.assert_allclose(outputs, expected.detach(), rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(gradient.weights, weights.grad, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize("rows", [0, 1, 2, 3, 5, 9])
@pytest.mark.parametrize("depth", [0, 1, 300])
def test_products_of_any_shape(rows, depth):
    rng = np.random.default_rng(0)
    shapes = (rows, depth), (depth, UNITS), (rows, UNITS)
    left, right, result = (rng.normal(size=shape).astype(np.float32) for shape in shapes)
    expected = result + left @ right
    multiply(left, right, result, True)
    np.testing.assert_allclose(result, expected, atol=1e-4)
    multiply(left, right, result, False)
    np.testing.assert_allclose(result, left @ right, atol=1e-4)
