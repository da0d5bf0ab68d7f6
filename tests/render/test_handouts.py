"""What a lecturer looks for: the step that matters, a textbook's notation, and no padding."""

import re

import pytest

import derive
from derive.render.block_types import Display, Listing


def told(source, **options):
    return " ".join(derive.parse(source).text(**options).split())


def flat(text):
    return " ".join(text.split())


def test_layer_norm_says_why_a_term_vanishes_in_the_readers_notation(problem):
    text = flat(problem("centring").text())
    assert text.count("the deviations from μ sum to 0") == 2  # once each way
    assert "G = ∂L/∂Y" in text
    assert "∂L/∂β = Gᵀ 1_N" in text
    assert not re.search(r"D_X|For three numbers", text)


def test_only_a_step_that_loses_the_sum_is_put_down_to_it(problem):
    displays = [block for block in problem("centring").document().blocks if isinstance(block, Display)]
    rows = [row for display in displays for row in display.rows if "the deviations sum to 0" in row.remark]
    assert len(rows) == 2
    assert not any(r"\mu" in row.right for row in rows)


def test_a_rule_is_stated_once_before_its_first_use():
    source = "S: spd matrix(n, n); x: vector(n)\nf = logdet(S) + x @ inv(S) @ x\ng = grad(f, S)\nk = grad(logdet(S), S)"
    text = told(source)
    assert text.count("d log det(S) = tr(S⁻¹ dS)") == 1
    assert text.index("d(S⁻¹) = −S⁻¹ dS S⁻¹") < text.index("By components")


def test_a_result_is_not_used_in_its_own_derivation():
    text = told("X, Y: matrix(m, n)\nG = grad(norm(X - Y)**2 + sum(exp(X)), X)")
    assert not re.search(r"= G\b|⟨G,|definition of G", text)


def test_a_sum_over_a_risk_set_stays_a_sum_and_needs_no_condition():
    text = told(
        "X: matrix(N, d); t, e: vector(N); b: vector(d)\nz = X @ b\n"
        "L = sum(e[i] * log(sum(exp(z[j]) for j in range(N) if t[j] >= t[i])) for i in range(N))\nH = hessian(L, b)"
    )
    assert re.search(r"│ ∂²L/\(∂b\S ∂b\S\) = ∑", text)
    assert not re.search(r"where\(|diag\(|This holds if", text)


def test_a_risk_set_that_can_be_empty_keeps_its_condition():
    source = "t, u, z: vector(N)\ns[i] = sum(exp(z[j]) for j in range(N) if t[j] >= u[i])\ng = grad(sum(log(s)), z)"
    assert "This holds if" in told(source)


def test_a_hessian_has_each_term_beside_its_transpose():
    source = "A: symmetric matrix(n, n); x: vector(n)\ns = x @ x\nr = x @ A @ x / s\ng = grad(r, x)\nH = hessian(r, x)"
    text = told(source, brief=True)
    assert re.search(r"A − rIₙ − (gxᵀ − xgᵀ|xgᵀ − gxᵀ)", text)
    assert text.count("This holds if s is not zero") == 1


def test_a_size_d_is_not_taken_for_a_differential():
    text = told("x: vector(d)\nr = sqrt(mean(x**2) + 1)\ng = grad(r, x)", brief=True)
    assert "d · r" in text


def test_where_is_cases_or_a_bracket():
    latex = derive.parse("x, y: scalar\na = where(x > 0, x, y)\nb = where(x > 0, y, 0)").latex()
    assert r"\begin{cases} x & x > 0 \\ y & \text{otherwise} \end{cases}" in latex
    assert "[x > 0] y" in latex


def test_a_recurrence_is_told_as_backpropagation_through_time(problem):
    for steps, jacobian in (("matrix", "∂h_(t+1)/∂hₜ = diag(1ₙ − h_(t+1)°²)W"), ("components", "∂h_(t+1,")):
        text = flat(problem("course").text(steps=steps))
        assert "h₀ = start h_(t+1) = tanh(Whₜ + xₜ), t = 0, …, T − 1" in text
        assert text.index(jacobian) < text.index("backpropagation through time") < text.index("= ∑_(t=0)ᵀ⁻¹ ")
        assert "scan" not in text


def test_a_decomposition_is_stated_once_with_its_rule(problem):
    text = flat(problem("course").text())
    assert text.count("S = U diag(λ)Uᵀ") == 1
    assert "dλ = diag(Uᵀ dS U)" in text
    assert "eigvecs" not in text


def test_a_decomposition_that_has_no_names_gets_a_textbooks():
    text = told('X: matrix(m, n)\nassume m >= n\nG = grad(norm(X, "nuc"), X)', brief=True)
    assert re.search(r"= UVᵀ .* X = U diag\(σ\)Vᵀ", text)


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("c: vector(n); t: scalar\nf = sum(c[k] * t**k for k in range(n))", "∑_(k=0)ⁿ⁻¹ cₖ tᵏ"),
        ("y: labels(N, K); z: vector(N)\nf = sum(y[i] * z[i] for i in range(N))", "y ∈ {0, …, K − 1}ᴺ"),
        ("y: labels(N, K); z: vector(N)\nf = sum(y[i] * z[i] for i in range(N))", "yᵢ zᵢ"),
        ("x: vector(n)\nf = x[0]", "f = x₁"),
        ("y: vector(N)\nassume y in {-1, 1}", "y ∈ {−1, 1}ᴺ"),
    ],
)
def test_a_number_means_what_it_does_in_the_kernel(source, shown):
    assert shown in told(source)


def test_a_small_hessian_is_shown_entry_by_entry():
    text = told("x: vector(2)\nf = (x[1] - x[0]**2)**2\nH = hessian(f, x)", brief=True)
    assert re.search(r"= \[[^][]*, −4x₁; −4x₁, 2\]", text)


CLAIMED = """
A, B: matrix(n, n); S: symmetric matrix(n, n); Q: orthogonal matrix(n, n)
x: vector(n); p: simplex vector(n)
"""


@pytest.mark.parametrize(
    ("claim", "named", "unnamed"),
    [
        ("inv(A @ B) == inv(B) @ inv(A)", "ABB⁻¹A⁻¹ = Iₙ MM⁻¹ = I ✓", "symmetric ✓"),
        ("norm(Q @ x)**2 == x @ x", "orthonormal columns of Q", "MM⁻¹"),
        ("(S @ A).T == A.T @ S", "S is symmetric ✓", "MM⁻¹"),
        ("(S + A) @ x == S @ x + A @ x", "✓", "S is symmetric ✓"),
        ("inv(A) @ (x + p) == inv(A) @ x + inv(A) @ p", "✓", "MM⁻¹"),
        ("(diag(p) - outer(p, p)) @ ones(n) == zeros(n)", "p sums to 1", "MM⁻¹"),
        ("grad(trace(inv(A) @ B), A) == -(inv(A) @ B @ inv(A)).T", "= −tr(A⁻¹ dA A⁻¹B)", "sums to"),
    ],
)
def test_a_proof_names_the_facts_that_it_needs_and_no_others(claim, named, unnamed):
    text = told(f"{CLAIMED}assert {claim}")
    assert named in text
    assert unnamed not in text


def test_a_proof_writes_out_multiplies_out_and_cancels():
    text = told(
        "X: matrix(N, d); w: vector(d); y, v: vector(N)\nR = diag(v)\nH = X.T @ R @ X\ng = X.T @ y\n"
        "u = w - inv(H) @ g\nz = X @ w - inv(R) @ y\nassert u == inv(X.T @ R @ X) @ X.T @ R @ z"
    )
    assert re.search("definition of z ✓.*multiply out ✓.*MM⁻¹ = I ✓ = u definitions of u, H and g ✓", text)


def test_a_reference_sheet_and_a_false_claim_have_no_proofs():
    true = "assert inv(A @ B) == inv(B) @ inv(A)"
    for claims in (f'{true}, "(1)"', "\n".join([true] * 13), "assert inv(A @ B) == inv(A) @ inv(B)"):
        assert "To see this" not in told(CLAIMED + claims)


def test_a_false_claim_says_what_is_wrong_in_few_digits():
    text = told("x: scalar\nassert diff(cos(x), x) == sin(x)")
    assert "sign" in text
    assert not re.search(r"\d{6}", text)


@pytest.mark.parametrize(
    ("steps", "kept", "gone"),
    [("matrix", "Jacobian holds", "Write L out"), ("components", "Write L out", "Jacobian holds")],
)
def test_one_way_can_be_chosen(problem, steps, kept, gone):
    text = problem("least_squares").text(steps=steps, without="descent")
    derivation = text[: text.index("Claims")]
    assert kept in derivation
    assert gone not in derivation


@pytest.mark.parametrize(
    ("section", "heading"),
    [
        ("kernel", "NumPy kernel"),
        ("descent", "Gradient descent"),
        ("notation", "Notation"),
        ("checks", "What was checked"),
    ],
)
def test_a_section_can_be_left_out(problem, section, heading):
    assert heading in problem("least_squares").markdown()
    assert heading not in problem("least_squares").markdown(without=[section])


@pytest.mark.parametrize("options", [{"steps": "all"}, {"without": "kernel,proofs"}])
def test_an_unknown_choice_lists_the_known_ones(problem, options):
    with pytest.raises(derive.DeriveError, match="there are: "):
        problem("least_squares").latex(**options)


@pytest.mark.parametrize(("name", "function"), [("least_squares", "value_and_grad"), ("centring", "dX")])
def test_only_the_main_function_is_listed(problem, name, function):
    [listing] = [block for block in problem(name).document().blocks if isinstance(block, Listing)]
    assert re.findall(r"^def (\w+)", listing.source, re.MULTILINE) == [function]
    assert listing.source.splitlines()[-1].startswith("    return")
