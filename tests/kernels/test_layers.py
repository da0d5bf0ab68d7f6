"""Modules for PyTorch and JAX as text, which needs neither. tests/libraries runs them."""

import ast
import sys
from dataclasses import replace

import numpy as np
import pytest

from derive.api.layers import layers
from derive.targets import TARGETS
from tests.kernels.tools import answers_of, assert_close, module_of


def source_for(target, text):
    answers = answers_of(text)
    return TARGETS[target].module_source(replace(answers, layers=layers(answers.problem)), False, None)


def network(depth):
    lines = ["H0: matrix(N, d)"]
    lines += (f"W{k}: matrix(d, d); H{k} = tanh(H{k - 1} @ W{k})" for k in range(1, depth + 1))
    return "\n".join(lines)


def test_a_definition_that_is_differentiated_gets_a_function():
    module = module_of("x, G: vector(n); z = 2 * x; Y = z**2; dx = vjp(Y, x, G)")
    assert_close(module.Y(np.arange(3.0)), np.array([0, 4, 16]))
    assert not hasattr(module, "z")


def test_which_functions_carry_a_backward_pass():
    text = """f: function; x, G: vector(n); c: labels(n, n)
    z = 2 * x; Y = z**2; dx = vjp(Y, x, G); end = exp(z); L = sum(grad(sum(Y), x) * G); minimize L over G
    called = f(x); marks = onehot(c); twice = 2 * dx"""
    found = {layer.value.name: [s.name for s in layer.gradients] for layer in layers(answers_of(text).problem)}
    assert found == {"Y": ["x"], "end": ["x"], "L": ["x", "G"]}


@pytest.mark.parametrize("target", ["torch", "jax"])
def test_a_module_imports_only_its_library(target):
    tree = ast.parse(source_for(target, "S: spd matrix(n, n); x: vector(n); Y = logm(S)[1:] @ tril(S, -1) @ x[::-1]"))
    modules = {
        node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == {target}


@pytest.mark.parametrize("target", ["torch", "jax"])
def test_a_deep_layer_is_linear_in_its_depth_and_runs_forward_once(target):
    short, long = (source_for(target, network(depth)) for depth in (5, 10))
    assert len(long) < 2 * len(short)
    assert long.count(".tanh(") == 10
