"""The end-to-end check: the formulas of a module against the problem as it was written, with no chain rule between.

Each comparison is of two scalars, made with random weights and directions, so that its cost is that of one evaluation.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from derive import ops
from derive.check.numeric.evidence import Numbers
from derive.check.steps.chain_rule import entry, projected, total
from derive.core.answers import Answers
from derive.core.expr import Derivative, Expr, Index, Mul, Subs, Sum, Symbol, grad
from derive.core.shapes import SCALAR
from derive.core.verdict import Verdict

_POINTS = 2
_TIME = Symbol("the step")


def check_answers(answers: Answers) -> Verdict:
    """`refuted` if an output, a gradient or a curvature is wrong. `undecided` means that no point could be tried."""
    verdicts = []
    for what, left, right in _comparisons(answers):
        numbers = Numbers(left, right, answers.problem.assumptions, quick=True)
        numbers.run(_POINTS)
        verdicts.append(verdict := numbers.verdict())
        if verdict.verdict == "refuted":
            return Verdict("refuted", f"{what} disagree with the problem", counterexample=verdict.counterexample)
    return next((verdict for verdict in verdicts if not verdict.holds), verdicts[0] if verdicts else Verdict("proved"))


def _comparisons(answers: Answers) -> Iterator[tuple[str, Expr, Expr]]:
    written = {named.name: named for named in answers.problem.definitions}
    pairs = [(written[output.name].body, output) for output in answers.outputs if output is not written[output.name]]
    if (optimisation := answers.optimisation) and (objective := answers.problem.objective):
        questions = [grad(objective.loss, parameter) for parameter in objective.parameters]
        pairs += zip(questions, optimisation.gradients, strict=True)
        weights = [_weights(gradient, k) for k, gradient in enumerate(optimisation.gradients)]
        slope = total(list(map(_contracted, optimisation.gradients, weights)), SCALAR)
        curvature = total(list(map(_contracted, optimisation.curvatures, weights)), SCALAR)
        moves = dict(zip(objective.parameters, optimisation.directions, strict=True))
        yield "the curvatures", _along(slope, moves), curvature
    if pairs:
        yield "the answers", *_weighted(pairs)


def _weighted(pairs: Sequence[tuple[Expr, Expr]]) -> tuple[Expr, Expr]:
    """A random combination of the questions, and the same combination of their answers."""
    questions, answers = [], []
    directions: dict[Expr, dict[Symbol, Expr]] = {}  # all the gradients of one scalar take a single difference
    for k, (question, answer) in enumerate(pairs):
        match question:
            case Derivative("grad", of, Symbol() as by):
                weights = [_weights(by, k)]
                earlier = directions.setdefault(of, {}).get(by)
                directions[of][by] = earlier + weights[0] if earlier else weights[0]
            case Derivative("jacobian", of, by):
                weights = [_weights(of, k), _weights(by, ~k)]
                questions.append(_contracted(Derivative("jvp", of, by, weights[1]), weights[0]))
            case _:
                weights = [_weights(question, k)]
                questions.append(_contracted(question, *weights))
        answers.append(_contracted(answer, *weights))
    questions += (_along(of, moves) for of, moves in directions.items())
    return total(questions, SCALAR), total(answers, SCALAR)


def _weights(like: Expr, number: int) -> Symbol:
    return Symbol(f"weights {number}", like.shape)


def _contracted(array: Expr, *weights: Expr) -> Expr:
    """The sum of the array's entries, each times those of the weights, which take its axes in turn."""
    indices = [Index(f"axis {k}", size) for k, size in enumerate(array.axes)]
    supply = iter(indices)
    term: Expr = Mul((entry(array, indices), *(entry(w, [next(supply) for _ in w.axes]) for w in weights)))
    return reduce(lambda body, index: Sum(index, body), indices, term)


def _along(scalar: Expr, directions: Mapping[Symbol, Expr]) -> Expr:
    """The derivative as all these symbols move at once."""
    for symbol, direction in directions.items():
        scalar = Subs(scalar, symbol, symbol + _TIME * projected(direction, symbol))
        scalar.variables, scalar.free  # noqa: B018 - cached now, so that the long chain never recurses
    return Subs(Derivative("diff", scalar, _TIME), _TIME, ops.ZERO)
