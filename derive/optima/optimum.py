"""From an objective and its gradients to all that can be said of its optimum in closed form."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from derive import ops
from derive.calculus.derivation import (
    Chain,
    Convexity,
    Coordinates,
    Elimination,
    Equation,
    Multiplier,
    Optimum,
    Stationary,
    Step,
)
from derive.calculus.solver import Solver
from derive.core.condition import Condition
from derive.core.domain import conditions
from derive.core.expr import Add, Compare, Derivative, Expr, Named, Subs, Symbol, grad
from derive.core.facts import inside, is_definite, is_nonnegative, is_positive
from derive.core.problem import Objective, Problem
from derive.core.walk import definitions, nodes
from derive.indices.forms import chain
from derive.optima import spectral
from derive.optima.constraints import residual
from derive.optima.curvature import CONCAVE, CONVEX, Composition
from derive.optima.elimination import Eliminator, Progress, Requirement, starred, zero_like
from derive.optima.lagrangian import lagrangian, multipliers, requirements
from derive.optima.workbench import Workbench, put_in, written_out

_MOST_DEFINITIONS = 12  # between a parameter and a gradient; a longer way has no solution worth printing
_MOST_PARAMETERS = 6
_FEW_PARAMETERS = 3  # with more, as in a network, solving for one with the others held says little

System = Mapping[Symbol, Requirement]


def optimum(problem: Problem, gradients: Mapping[Symbol, Named], solver: Solver) -> Optimum | None:
    if problem.objective is None:
        return None
    objective = replace(problem.objective, loss=solver.restated[problem.objective.loss])
    slopes = {parameter: solver.restated[gradient].body for parameter, gradient in gradients.items()}
    return _Search(objective, slopes, problem.assumptions, solver).optimum()


class _Search:
    def __init__(
        self, objective: Objective, slopes: dict[Symbol, Expr], assumptions: Sequence[Compare], solver: Solver
    ) -> None:
        self._objective, self._slopes, self._assumptions = objective, slopes, assumptions
        self._bench, self._calculator = Workbench(solver.letters), solver.calculator
        self._parameters = objective.parameters
        self._is_maximum = objective.sense == "maximize"
        self._favourable = CONCAVE if self._is_maximum else CONVEX
        self._domain = conditions(objective.loss)
        self._assumed = [_as_condition(assumption) for assumption in assumptions if assumption.relation != "!="]
        signs = [c for c in (*self._domain, *self._assumed) if c.kind in ("positive", "nonnegative")]
        self._positive = {inside(condition.subject) for condition in signs if condition.kind == "positive"}
        self._nonnegative = [condition.subject for condition in signs]
        self._multipliers: list[Symbol] = []
        self._slack: tuple[Compare, ...] = ()
        self._names: dict[Symbol, str] = {}

    def optimum(self) -> Optimum:
        if self._objective.constraints:
            return self._constrained()
        loss = self._objective.loss
        system = {parameter: Requirement(grad(loss, parameter), slope) for parameter, slope in self._slopes.items()}
        unbounded = tuple(parameter for parameter in self._parameters if self._is_unbounded(parameter))
        return Optimum(None, self._points(system, loss, ()), unbounded)

    def _is_unbounded(self, parameter: Symbol) -> bool:
        """Whether the loss curves the wrong way in it, or not at all, and is not constant."""
        slope = self._slopes[parameter]
        curvature = Composition(self._bench.algebra, {parameter: "plain"}, self._nonnegative).of(self._objective.loss)
        return ~self._favourable in curvature and slope is not zero_like(slope)

    def _constrained(self) -> Optimum:
        """An inequality is left out if the loss is defined only where it holds, or the solution without it meets it."""
        constraints = self._objective.constraints
        if any(isinstance(node, Derivative | Subs) for node in nodes(*constraints, enter=True)):
            return Optimum(None, (), ())
        implied = tuple(c for c in constraints if c.relation != "==" and self._is_implied(residual(c)))
        needed = multipliers(self._bench, [constraint for constraint in constraints if constraint not in implied])
        self._multipliers = [multiplier.symbol for multiplier in needed]
        self._nonnegative += [m.symbol for m in needed if m.constraint.relation != "=="]
        name = self._bench.namer.reserve(["Lagrangian"])
        equalities = [multiplier for multiplier in needed if multiplier.constraint.relation == "=="]
        if equalities and len(equalities) < len(needed):
            others = [multiplier.constraint for multiplier in needed if multiplier not in equalities]
            found = self._with_multipliers(equalities, name, (*implied, *others))
            if any(point.is_complete and all(self._meets(point, c) for c in others) for point in found.points):
                return found
        return self._with_multipliers(needed, name, implied)

    def _is_implied(self, left_over: Expr) -> bool:
        return is_nonnegative(left_over) or any(c.kind == "positive" and c.subject is left_over for c in self._domain)

    def _meets(self, point: Stationary, inequality: Compare) -> bool:
        return is_nonnegative(put_in(residual(inequality), dict(point.values)))

    def _with_multipliers(self, active: Sequence[Multiplier], name: str, slack: tuple[Compare, ...]) -> Optimum:
        objective, slopes, reduction = self._objective, self._slopes, None
        self._slack = slack
        parameter, *others = self._parameters
        surface = None
        if len(active) == 1 and active[0].constraint.relation == "==" and not others:
            surface = spectral.sphere(self._bench, active[0].residual, parameter)
        if surface == spectral.Sphere(None, ops.UNIT) and (
            simpler := spectral.on_the_sphere(self._bench, objective.loss, parameter)
        ):
            body, tied = simpler
            reduction = Chain((Step("constraint", Subs(objective.loss, parameter, tied), body),))
            objective = replace(objective, loss=put_in(body, {tied: parameter}))  # type: ignore[arg-type]
            slopes = {parameter: self._bench.short(self._bench.gradient(objective.loss, parameter), parameter.shape)}
        function = lagrangian(self._bench, self._calculator, objective, slopes, active, name)
        function = replace(function, slack=slack, reduction=reduction)
        system = requirements(function)
        found = surface and spectral.on_a_sphere(
            self._bench, objective.loss, parameter, active[0].symbol, surface, self._is_maximum
        )
        if found and surface:
            return Optimum(function, (self._spectral_point(found, system, surface),), ())
        return Optimum(function, self._points(system, function.function, active), ())

    def _points(self, system: System, function: Named, active: Sequence[Multiplier]) -> tuple[Stationary, ...]:
        """The joint solution, or else each parameter's with the others held."""
        count = len(self._parameters)
        if count > _MOST_PARAMETERS:
            return ()
        within_reach = {unknown: r for unknown, r in system.items() if _is_near(unknown, r.zero)}
        if len(within_reach) == len(system) and (joint := self._point(system, function)):
            return (joint,)
        if count == 1:
            found = (
                None if active else spectral.of_a_quotient(self._bench, function, self._parameters[0], self._is_maximum)
            )
            return (self._spectral_point(found, system, None),) if found else ()
        points = []
        for parameter in filter(within_reach.__contains__, self._parameters):
            own = [m for m in active if parameter in m.residual.variables]
            if all(m.residual.variables.intersection(self._parameters) == {parameter} for m in own):
                unknowns = [parameter, *(multiplier.symbol for multiplier in own)]
                points.append(self._point({unknown: system[unknown] for unknown in unknowns}, function))
            elif count <= _FEW_PARAMETERS:
                points.append(self._point({parameter: system[parameter]}, function))
        found_points = tuple(filter(None, points))
        if count <= _FEW_PARAMETERS and len(found_points) + 1 >= count:
            return found_points
        return tuple(point for point in found_points if point.is_complete)

    def _point(self, system: System, function: Named) -> Stationary | None:
        """Of a square's two roots, that which is shown to be the optimum."""
        names = {unknown: self._star_name(unknown) for unknown in system}
        points = []
        for sign in (1, -1):
            progress = Eliminator(self._bench, system, names, sign).run()
            if not all(parameter in progress.stars for parameter in self._parameters if parameter in system):
                return None
            points.append(self._stationary(progress, system, self._convexities(progress, function)))
            if points[-1].convexities or not progress.has_two_roots:
                return points[-1]
        return points[0]

    def _star_name(self, unknown: Symbol) -> str:
        if unknown not in self._names:
            self._names[unknown] = self._bench.namer.reserve([f"{unknown.name}_{mark}" for mark in ("star", "hat")])
        return self._names[unknown]

    def _convexities(self, progress: Progress, function: Expr) -> tuple[Convexity, ...]:
        """Why the point is the optimum: in all parameters at once, or stage by stage. Empty if that is not shown."""
        fixed = put_in(function, {old: star for old, star in progress.stars.items() if old not in self._parameters})
        fixed = written_out(fixed, self._parameters)
        stages = [[parameter for parameter in self._parameters if parameter in stage] for stage in progress.stages]
        ways = [[[p for p in self._parameters if p in progress.stars]], list(filter(None, stages))]
        if _among(self._multipliers, progress):
            ways = [[list(self._parameters)]]  # the claim is then of every point that meets all the conditions
        for groups in ways:
            found = tuple(filter(None, (self._convexity(fixed, group) for group in groups)))
            if len(found) == len(groups):
                return found
        return ()

    def _convexity(self, function: Expr, group: Sequence[Symbol]) -> Convexity | None:
        plain: dict[Symbol, Coordinates] = dict.fromkeys(group, "plain")
        for unknowns in (plain, {parameter: self._natural_coordinates(parameter) for parameter in group}):
            rules = Composition(self._bench.algebra, unknowns, self._nonnegative, self._is_a_weight)
            if self._favourable in rules.of(function):
                return Convexity(
                    tuple(unknowns.items()),
                    tuple(Condition("nonnegative", weight) for weight in dict.fromkeys(rules.provisos)),
                )
        return None

    def _is_a_weight(self, atom: Expr) -> bool:
        """Whether it is data, or a sum of data, that is nonnegative wherever the problem makes sense."""
        is_data = atom.variables.isdisjoint([*self._parameters, *self._multipliers])
        return is_data and isinstance(atom, Symbol | Add) and not any(isinstance(node, Named) for node in nodes(atom))

    def _natural_coordinates(self, parameter: Symbol) -> Coordinates:
        if is_positive(parameter) or parameter in self._positive:
            return "logarithm"
        return "inverse" if is_definite(parameter) else "plain"

    def _spectral_point(self, found: spectral.Spectral, system: System, surface: spectral.Sphere | None) -> Stationary:
        (parameter, requirement), *constraint = system.items()
        star = starred(self._bench, parameter, self._star_name(parameter), found.value)
        stage = {parameter: star}
        for multiplier, _ in constraint:  # from xᵀ times the equation
            assert surface
            value = chain(star.T, put_in(found.equation.left, {parameter: star}))
            value = value if surface.level is ops.UNIT else value / surface.level
            stage[multiplier] = starred(self._bench, multiplier, self._star_name(multiplier), value)
        equations = Equation(requirement.zero, zero_like(parameter), "start"), found.equation
        progress = Progress([Elimination(parameter, requirement.origin, (), equations)], [stage])
        point = replace(self._stationary(progress, system, ()), spectrum=found.spectrum)
        if found.spectrum.loss is None or found.spectrum.loss in stage:
            return point
        loss, value = Subs(self._objective.loss, parameter, star), put_in(found.spectrum.loss, progress.stars)
        return replace(point, checks=(*point.checks, Chain((Step("stationary", loss, value, (parameter,)),))))

    def _stationary(self, progress: Progress, system: System, convexities: tuple[Convexity, ...]) -> Stationary:
        values = tuple(pair for stage in progress.stages for pair in stage.items())
        held, left_open = _among(self._parameters, progress), _among(self._multipliers, progress)
        inner = [unknown for unknown, star in values if self._is_inner(unknown, star)]
        needs = tuple(dict.fromkeys(self._conditions(progress)))
        return Stationary(
            tuple(progress.eliminations),
            values,
            held,
            left_open,
            needs,
            tuple(_checks(progress, system, inner)),
            convexities,
        )

    def _is_inner(self, parameter: Symbol, star: Expr) -> bool:
        """Whether the solution was found away from the bound parameter >= 0, which it might touch."""
        is_left_out = Compare(">=", parameter, ops.ZERO) in self._slack
        return is_left_out and parameter not in self._positive and not is_positive(star)

    def _conditions(self, progress: Progress) -> Iterator[Condition]:
        """That the solution is defined, and lies where the declarations, the assumptions and the loss need it."""
        stars = progress.stars
        own = {parameter: stars[parameter] for parameter in self._parameters if parameter in stars}
        yield from conditions(*own.values(), assumptions=self._assumptions)
        as_positive: dict[Expr, Expr] = {}
        for parameter, star in own.items():
            if (is_positive(parameter) or self._is_inner(parameter, star)) and not is_positive(star):
                as_positive[parameter] = replace(parameter, structure=Structure.POSITIVE)
                yield Condition("positive", star)
            elif is_definite(parameter) and not is_definite(star):
                yield Condition("definite", star)
        for condition in (*(c for c in self._domain if c.kind == "positive"), *self._assumed):
            subject = put_in(condition.subject, stars)
            is_known = is_positive(subject) or is_positive(put_in(condition.subject, as_positive))
            if not condition.subject.variables.isdisjoint(own) and not is_known:
                yield Condition(condition.kind, subject)


def _among(unknowns: Sequence[Symbol], progress: Progress) -> tuple[Symbol, ...]:
    """Those that the values still depend on."""
    return tuple(unknown for unknown in unknowns if any(unknown in star.variables for star in progress.stars.values()))


def _as_condition(assumption: Compare) -> Condition:
    loose = Compare("<=" if "<" in assumption.relation else ">=", *assumption.children)
    return Condition("nonnegative" if "=" in assumption.relation else "positive", residual(loose))


def _is_near(unknown: Symbol, zero: Expr) -> bool:
    return sum(unknown in named.variables for named in definitions(zero)) <= _MOST_DEFINITIONS


def _checks(progress: Progress, system: System, inner: Sequence[Symbol]) -> Iterator[Chain]:
    """Each equation with the values of its own stage and the earlier ones put in, and the later unknowns left free.

    The gradient by an `inner` unknown has to vanish only in the entries where that is not 0.
    """
    known: dict[Symbol, Named] = {}
    for stage in progress.stages:
        known |= stage
        for unknown, requirement in system.items():
            if unknown not in stage:
                continue
            zeros = [unknown * requirement.zero if unknown in inner else requirement.zero]
            if requirement.is_inequality:  # it holds, and its multiplier is 0 unless it holds with equality
                zeros = [ops.minimum(requirement.zero, ops.ZERO), unknown * requirement.zero]
            for zero in zeros:
                used = [symbol for symbol in known if symbol in zero.variables]
                for symbol in used:
                    zero = Subs(zero, symbol, known[symbol])
                yield Chain((Step("stationary", zero, zero_like(zero), tuple(used)),))
