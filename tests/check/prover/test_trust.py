"""The search cannot make a false claim come out proved."""

import ast
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from derive.check import prover
from derive.check.prover.search.rewriting import RuleSet
from derive.check.prover.search.strategy import Search
from derive.check.prover.trusted.algebra.calculation import Calculation
from derive.check.prover.trusted.algebra.monomials import RIGID, fresh, pairing
from derive.check.prover.trusted.algebra.workspace import Workspace
from derive.check.prover.trusted.algebra.zero import AXIOMS, Zero
from derive.check.prover.trusted.atoms.bases import Sum
from derive.check.prover.trusted.atoms.indicators import Null
from derive.check.prover.trusted.axioms.cancellation import entry_by_entry
from derive.check.prover.trusted.lowered_claim import Claim
from tests.claims import link

PACKAGE = Path(prover.__file__).parent
# What asserts without proof, changes a polynomial in place, or gets round a private name.
FORBIDDEN = {"axiom", "axioms", "inference", "learn", "take_as_nonzero", "include", "setattr", "getattr", "vars"}


def trespasses(source):
    """The lines on which code that is not trusted does what only trusted code may."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.alias(name) if name in FORBIDDEN or name.startswith("_"):
                yield node.lineno
            case ast.Name(name) if name in FORBIDDEN:
                yield node.lineno
            case ast.Attribute(ast.Name("self")):
                pass
            case ast.Attribute(_, name, context):
                # An atom's own axioms hold only under the tests in its `relations`, so they are reached through that.
                if name in FORBIDDEN | AXIOMS or name.startswith("_") or not isinstance(context, ast.Load):
                    yield node.lineno
            case ast.Subscript(ast.Attribute(_, "poly" | "value" | "body"), _, ast.Store() | ast.Del()):
                yield node.lineno


@pytest.mark.parametrize("path", sorted((PACKAGE / "search").glob("*.py")), ids=lambda path: path.stem)
def test_the_search_makes_no_zero_itself(path):
    assert list(trespasses(path.read_text(encoding="utf-8"))) == []


@pytest.mark.parametrize(
    "source",
    [
        "from zero import _asserted",
        "from zero import axiom",
        "zero._poly = goal",
        "zero.poly.include(goal)",
        "zero.poly[term] = 1",
        "atom.possible_signs = POSITIVE",
        "atom.simplex_sums_to_one()",
    ],
)
def test_a_trespass_would_be_seen(source):
    assert list(trespasses(source)) == [1]


def test_the_size_of_the_trusted_part_is_as_stated():
    files = [PACKAGE / "__init__.py", PACKAGE.parent / "chain_rule.py", *(PACKAGE / "trusted").rglob("*.py")]
    lines = sum(len(path.read_text(encoding="utf-8").splitlines()) for path in files)
    stated = int(re.search(r"about ([\d,]+) lines", prover.__doc__)[1].replace(",", ""))
    assert stated == pytest.approx(lines, rel=0.15)


@contextmanager
def claimed(text):
    with Workspace(prover.STEPS).entered():
        yield Claim(*link(text), False, RuleSet())


def test_only_the_difference_of_the_sides_proves_a_claim():
    with claimed("sin(x)**2 + cos(x)**2 == ones(n)") as claim:
        proof = Search(claim).run()
        assert claim.is_proved_by(proof)
        assert not any(map(claim.is_proved_by, [None, Zero(), proof.plus(proof)]))


def test_a_tactic_that_proves_something_else_is_not_believed():
    with claimed("x == y") as claim:
        goal = claim.left - claim.right
        assert entry_by_entry(lambda _: Zero(), goal) is None
        assert Calculation(goal).finished_by(lambda _: Zero()) is None


def test_a_division_is_not_used_where_the_claim_does_not_divide():
    """With u = 1 + x, the relations u/u = 1 and [u = 0] u = 0 give [u = 0] = 0. That is so at i, but not at j."""
    with claimed("1 / (1 + x[i]) + (1 + x[j] == 0) == 1 / (1 + x[i])") as claim:
        goal = claim.left - claim.right
        [[(null, j, _)]] = goal
        [u] = [atom for atom in claim.right.atoms() if isinstance(atom, Sum)]
        assert isinstance(null, Null)
        cancels = u.reciprocal_cancels().multiple([(null, j, 1)], pairing(u.params, j))
        annihilates = null.null_annihilates().multiple([(u, j, -1)], pairing(null.params, j))
        forged = annihilates.plus(cancels, -1)
        assert forged.poly == goal
        assert not claim.is_proved_by(forged)
        assert Calculation(claim.right + goal).minus(forged).value == claim.right + goal


def test_what_holds_at_a_rigid_index_is_not_carried_to_another():
    with claimed("x[i] == y[i]") as claim:
        [i] = claim.left.free()
        assert i.role == RIGID
        with pytest.raises(ValueError, match="cannot become"):
            Zero().multiple((), pairing([i], fresh([i.size])))
