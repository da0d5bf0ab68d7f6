"""Recurrences, running sums, decompositions and matrix functions, against NumPy and SciPy."""

import numpy as np
import pytest

from tests import reference
from tests.kernels.tools import answers_of, assert_close, call, leaves, module_of, peak_bytes, source_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
both = pytest.mark.parametrize("plain", [False, True])
rng = np.random.default_rng(0)

GATED = """X: matrix(T, d); W, V: matrix(n, n); U: matrix(n, d)
h[0] = zeros(n); c[0] = ones(n)
for t in range(T):
    c[t + 1] = sigmoid(V @ h[t]) * c[t] + tanh(W @ h[t] + U @ X[t])
    h[t + 1] = tanh(c[t + 1])
L = norm(h)**2
"""
LINEAR = """A: matrix(n, n); x: vector(n); T: size
h[0] = x
for t in range(T):
    h[t + 1] = tanh(A @ h[t])
"""


@both
@pytest.mark.parametrize(
    "text",
    [
        GATED + "g = grad(L, V)",
        LINEAR + "g = jacobian(h[T], x)",
        LINEAR + "g = hessian(sum(h), x)",
        "A: matrix(n, n); x: vector(n); K: size; g = grad(sum(x @ matrix_power(A, k) @ x for k in range(K)), A)",
        "U, G: tensor(b, n, n); g = vjp(expm(U), U, G)",
        "S: spd matrix(n, n); y: vector(n); g = grad(norm(solve(cholesky(S), y))**2, S)",
        "A: matrix(n, n); y: vector(n); g = grad(sum(exp(solve(qr(A)[1], y))), A)",
        "x: vector(n); g = hessian(sum(sqrt(cumsum(exp(x)))), x)",
        "A: matrix(n, n); g = grad(sum(exp(tril(A, -1))), A)",
    ],
)
def test_against_differences(text, plain):
    stated = answers_of(text).problem.definitions[-1]
    sizes, values = reference.random_point(stated, sizes={"T": 3, "K": 3})
    assert_close(call(module_of(text, plain).g, sizes | values), reference.evaluate(stated, sizes, values), 1e-5)


def test_all_sequences_come_from_one_pass_and_keep_float32():
    text = GATED + "minimize L over W"
    body = source_of(text, plain=True).split("def L(")[1].split("def ")[0].split('"""')[-1]
    assert body.count("for t in") == 1
    arguments = [rng.normal(size=shape).astype("f4") for shape in [(5, 2), (3, 3), (3, 3), (3, 2)]]
    module = module_of(text)
    assert all(leaf.dtype == np.float32 for leaf in leaves(module.value_and_grad(*arguments)))
    assert_close(module.Objective(arguments[0], *arguments[2:]).value(arguments[1]), module.L(*arguments), 1e-6)


@pytest.mark.parametrize("loss", ["norm(correlate(x, w))**2", "sum(w) * sum(log(cumsum(exp(x))))"])
def test_memory_is_linear_in_the_length(loss):
    function, x = module_of(f"x: vector(n); w: vector(k); g = grad({loss}, x)").g, rng.normal(size=5000)
    assert peak_bytes(function, x, np.ones(500)) < 30 * x.nbytes


@both
def test_the_gradient_of_a_product_at_zeros(plain):
    function = module_of("x: vector(n); g = grad(prod(x), x)", plain).g
    assert_close((function(np.array([2.0, 0, 3])), function(np.array([0.0, 0, 3]))), ([0, 6, 0], [0, 0, 0]))


@both
def test_equal_eigenvalues_need_no_gap(plain):
    function = module_of("S: symmetric matrix(n, n); g = grad(sum(exp(eigvalsh(S))), S)", plain).g
    assert_close(function(np.eye(3)), np.e * np.eye(3))


@both
@pytest.mark.parametrize("scores", ["where(m > 0, z, -inf)", "z + where(m > 0, 0, -inf)"])
@pytest.mark.parametrize("weights", ["softmax(s)", "exp(s) / sum(exp(s))"])
def test_a_mask_of_minus_infinity(scores, weights, plain):
    module = module_of(f"z, m, v: vector(n); s = {scores}; L = v @ ({weights}); minimize L over z", plain)
    got = module.value_and_grad(np.array([5.0, 5, 9]), np.array([1.0, 1, 0]), np.array([1.0, 3, 7]))
    assert_close(got, (2, [-0.5, 0.5, 0]))


@both
@pytest.mark.filterwarnings("ignore:logm result may be inaccurate")  # SciPy says so from an error of 2e-13
@pytest.mark.parametrize("name", ["expm", "logm", "sqrtm"])
@pytest.mark.parametrize("scale", [1e-4, 1, 30])
def test_matrix_functions(name, scale, plain):
    root = rng.normal(size=(4, 4))
    S = scale * (root @ root.T / 4 + 0.01 * np.eye(4))
    values, vectors = np.linalg.eigh(S)
    want = vectors * getattr(np, name.removesuffix("m"))(values) @ vectors.T
    assert_close(module_of(f"S: spd matrix(n, n); F = {name}(S)", plain).F(S), want)


@both
def test_factors_have_fixed_signs(plain):
    module = module_of("A: matrix(n, n); V = eigh(A + A.T)[1]; Vt = svd(A)[2]; R = qr(A)[1]", plain)
    A = rng.normal(size=(5, 5))
    assert (module.V(A)[0] > 0).all() and (module.Vt(A)[:, 0] > 0).all() and (np.diag(module.R(A)) > 0).all()
    assert_close(module.R(A).T @ module.R(A), A.T @ A)
