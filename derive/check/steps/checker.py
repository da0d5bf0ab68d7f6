"""The steps of a derivation, each checked locally, so that the work grows with their number and no faster.

A step is first brought to its *value*, in which each derivative is local. It is then cut loose from the definitions
that are more than a few names away, and proved or tested. Only if no cut holds is it judged as a whole.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from derive import ops
from derive.check.judge import judge
from derive.check.numeric.evidence import NO_POINT, NumericCheck, has_a_point
from derive.check.numeric.marked_comparisons import substitutes_in_a_derivative
from derive.check.prover import prove
from derive.check.steps.cuts import Cut
from derive.check.steps.local_derivatives import LocalDerivatives
from derive.core.expr import Compare, Derivative, Expr, Named, Subs, Unspecified
from derive.core.op import Call
from derive.core.verdict import Verdict
from derive.core.walk import inputs, nodes, remembered, rewrite_all

_GUARD_POINTS, _TEST_POINTS = 2, 10
_TWIN_DEPTH = 4
_PROOF_STEPS = 100_000  # fewer than a claim gets, since a derivation has many steps and `tested` will do


class StepChecker:
    """Gives a verdict on each link of a chain. It may rely on the earlier chains that held."""

    def __init__(self, assumptions: Iterable[Compare] = ()) -> None:
        self._stated = tuple(assumptions)
        self._derivatives = LocalDerivatives(self._value)
        self._values: dict[Expr, Named] = {}
        self._first_with_name: dict[str, Named] = {}
        self._tested_twins: dict[Named, Verdict] = {}  # a step that uses one is no more than tested
        self._verdicts: dict[Hashable, tuple[Verdict | None, tuple[str, ...]]] = {}
        self._assumptions: Sequence[Compare] = ()  # none are used while their own names are being read
        self._assumptions = [replace(a, left=self._value(a.left), right=self._value(a.right)) for a in self._stated]

    def __call__(self, sides: Sequence[Expr]) -> list[Verdict]:
        verdicts = [self._step(left, right) for left, right in pairwise(sides)]
        if all(verdict.holds for verdict in verdicts):
            self._derivatives.establish(sides[0], sides[-1])
        return verdicts

    def _step(self, left: Expr, right: Expr) -> Verdict:
        # A local check frees names, and so cannot see that the value which is put in is defined nowhere.
        if not all(has_a_point(node.value, self._stated) for node in nodes(left) if isinstance(node, Subs)):
            return Verdict("undecided", NO_POINT)
        verdict = self._locally(self._value(left), self._value(right)) if left.shape == right.shape else None
        if verdict is None:
            return self._as_a_whole(left, right)
        if verdict.verdict == "proved":
            for twin, tested in self._tested_twins.items():
                if twin in left.variables or twin in right.variables:
                    return tested
        return verdict

    def _as_a_whole(self, left: Expr, right: Expr) -> Verdict:
        verdict = judge(left, right, self._stated, is_step=True)
        # At a true kink, such as that of abs at 0, there is no derivative, and the formula's value is the convention.
        is_at_a_kink = verdict.reason == NO_POINT and substitutes_in_a_derivative(left)
        return Verdict("proved") if is_at_a_kink and prove(left, right, self._stated, off_seams=True) else verdict

    def _value(self, expr: Expr) -> Expr:
        """An equal expression with local derivatives only, in which equal definitions of one name are one node."""
        if expr in self._values:
            return self._values[expr]
        new: dict[Expr, Expr] = {}
        todo = [expr]
        while todo:
            node = todo[-1]
            parts = (node.body,) if isinstance(node, Named) else node.children
            if known := new.get(node) or self._values.get(node):
                new[todo.pop()] = known
            elif isinstance(node, Derivative):
                new[node] = self._derivatives.expanded(node)
            elif isinstance(node, Subs):
                new[node] = node
            elif missing := [part for part in parts if part not in new]:
                todo += reversed(missing)
            elif isinstance(node, Named):
                self._define(node, new[node.body])
            else:
                new[node] = node.with_children(new[child] for child in node.children)
        return new[expr]

    def _define(self, name: Named, body: Expr) -> None:
        """An author's definition and its restated twin share a name. Once shown equal, one serves for both."""
        value = replace(name, body=body)
        twin = self._first_with_name.setdefault(name.name, value)
        if twin is not value and twin.shape == value.shape and body is not twin:
            if verdict := self._locally(*_with_unknown_stops(twin.body, body), _TWIN_DEPTH):
                value = twin
            if verdict and verdict.verdict == "tested":
                self._tested_twins[name] = verdict
        self._values[name] = self._values[value] = value

    def _locally(self, left: Expr, right: Expr, deepest: float = float("inf")) -> Verdict | None:
        """A verdict that holds, from the shallowest cut that gives one."""
        if left is right:
            return Verdict("proved")
        depth = 0 if _names_in(left) == _names_in(right) else 1  # a name on one side alone must be looked into
        while depth <= deepest:
            cut = Cut.at(depth, left, right, self._assumptions)
            if (verdict := self._remembered(cut)) or not cut.freed:
                return verdict
            depth += 1 + depth // 3
        return None

    def _remembered(self, cut: Cut) -> Verdict | None:
        """The verdict on any earlier cut of the same form, with its sizes called as they are in this one."""
        form, names = cut.form
        if form not in self._verdicts:
            self._verdicts[form] = _holding(*cut.sides()), names
        verdict, old_names = self._verdicts[form]
        if verdict is None or not verdict.sizes_tried:
            return verdict
        renamed = dict(zip(old_names, names, strict=True))
        tried = tuple({renamed.get(name, name): size for name, size in sizes.items()} for sizes in verdict.sizes_tried)
        return replace(verdict, sizes_tried=tried)


def _with_unknown_stops(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    """With an unknown function for `stop_gradient`. Sides that are equal even so have equal derivatives too."""

    def unknown(node: Expr) -> Expr:
        is_a_stop = isinstance(node, Call) and node.op is ops.stop_gradient
        return Unspecified("stopped", 0, node.children[0]) if is_a_stop else node

    new = rewrite_all([left, right], unknown, enter=_holds_a_stop)
    return new[left], new[right]


@remembered
def _holds_a_stop(name: Named) -> bool:
    parts = list(nodes(name.body))
    is_its_own = any(isinstance(part, Call) and part.op is ops.stop_gradient for part in parts)
    return is_its_own or any(_holds_a_stop(part) for part in parts if isinstance(part, Named))


def _names_in(side: Expr) -> set[Named]:
    return {used for used in inputs(side) if isinstance(used, Named)}


def _holding(left: Expr, right: Expr, assumptions: tuple[Compare, ...]) -> Verdict | None:
    """`proved` or `tested`. A cut claims more than its step, so one that fails refutes nothing."""
    numbers = NumericCheck(left, right, assumptions, is_step=True, quick=True)
    numbers.run(_GUARD_POINTS)
    if numbers.refutes:
        return None
    if prove(left, right, assumptions, _PROOF_STEPS, off_seams=not substitutes_in_a_derivative(left, right)):
        return Verdict("proved")
    return numbers.verdict() if numbers.run(_TEST_POINTS) else None
