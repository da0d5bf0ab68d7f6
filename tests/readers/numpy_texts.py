"""Random NumPy source text, which NumPy itself runs. It leaves out the differences that the manual states."""

import random
import re
from contextlib import suppress

import numpy as np
import scipy.special

SIZES = {"b": 5, "h": 2, "m": 4, "n": 3, "k": 3}
SHAPES = {
    "T": "b, m, n",
    "U": "b, n, n",
    "V": "b, h, m, n",
    "K": "b, m, 1",
    "R": "b, 1, n",
    "X": "m, n",
    "A": "n, n",
    "E": "b, m",
    "W": "2 * k, h * n",
    "x": "n,",
    "y": "m,",
    "z": "b,",
    "u": "2 * k,",
}
LABELS = {"c": ("m,", "n"), "d": ("b, h", "m")}
SLICES = [
    ":",
    ":",
    "1:",
    ":-1",
    "::-1",
    "1:-1",
    "-2:",
    ":2",
    "::2",
    "1::2",
    "::-2",
    "-1:0:-1",
    "-2::-1",
    "1:2",
    ":n",
    "k:",
]


def declarations(symbolic):
    kinds = {1: "vector", 2: "matrix"}
    lines = [f"{name}: {kinds.get(len(eval(sizes, dict(SIZES))), 'tensor')}({sizes})" for name, sizes in SHAPES.items()]
    lines += [f"{name}: labels({sizes.rstrip(',')}, {classes})" for name, (sizes, classes) in LABELS.items()]
    return sized("\n".join(lines), symbolic)


def sized(text, symbolic):
    return text if symbolic else re.sub(r"\b[bhmnk]\b(?![^']*'[,)])", lambda name: str(SIZES[name[0]]), text)


def _values():
    rng = np.random.default_rng(0)
    arrays = {name: rng.normal(size=eval(sizes, dict(SIZES))) for name, sizes in SHAPES.items()}
    return arrays | {name: rng.integers(SIZES[top], size=eval(s, dict(SIZES))) for name, (s, top) in LABELS.items()}


VALUES = _values()


def run(text):
    with np.errstate(all="raise"):
        return np.asarray(eval(text, {"np": np, "scipy": scipy, **SIZES, **VALUES}))


def is_row_or_column(a):
    return a.ndim == 2 and 1 in a.shape


class Texts:
    """Each form is a method that takes a text and its value, and proposes a longer text."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.known = list(SHAPES)

    def pick(self, *options):
        return self.random.choice(options)

    def draw(self, form):
        """A text that ends in this form, and that NumPy accepts."""
        while True:
            operand = self.random.choice(self.known)
            with suppress(ValueError, IndexError, FloatingPointError):
                text = getattr(self, form)(operand, run(operand))
                value = run(text)
                if text != operand and 1 < value.size < 1500 and value.ndim <= 5 and np.abs(value).max() < 1e4:
                    self.known += [text] * (len(text) < 70)
                    return text

    def other(self, a):
        """Any text, or one that is likely to fit."""
        fitting = [text for text in self.random.sample(self.known, 12) if run(text).shape[-1] in a.shape]
        return self.random.choice(fitting or self.known)

    def axis(self, a, added=0):
        return self.random.randrange(-a.ndim - added, a.ndim + added)

    def axes(self, a, added=0):
        return self.pick(self.axis(a, added), self.axis(a, added), (self.axis(a, added), self.axis(a, added)))

    def broadcasting(self, t, a):
        s = self.other(a)
        return self.pick(
            f"({t} + {s})", f"({s} * {t} - 1)", f"np.maximum({t}, {s})", f"np.where({t} > 0, {s}, {self.other(a)})"
        )

    def subscripts(self, t, a):
        parts = [self.pick(*SLICES, "0", "1", "-1", "None", "None") for _ in range(self.random.randint(1, a.ndim + 1))]
        if self.pick(True, False):
            parts.insert(self.random.randint(0, len(parts)), "...")
        is_different = (is_row_or_column(a) and parts in ([":", "None"], ["None", ":"], ["0"], ["1"], ["-1"])) or (
            a.ndim == 1 and len([part for part in parts if part not in ("None", "...")]) > 1
        )
        return t if is_different else f"{t}[{', '.join(parts)}]"

    def labels(self, t, a):
        parts = [self.pick(":", ":", "0", "-1", "1:") for _ in range(a.ndim)]
        place = self.random.randrange(a.ndim)
        parts[place] = {3: "c", 4: "d"}.get(a.shape[place], "99")
        parts.insert(self.random.randint(0, a.ndim), self.pick("None", "...", "", ""))
        return f"{t}[{', '.join(filter(None, parts))}]"

    def reductions(self, t, a):
        name = self.pick("np.sum", "np.mean", "scipy.special.logsumexp", "np.linalg.norm")
        return self.pick(
            f"{name}({t}, axis={self.axes(a)})",
            f"{name}({t}, axis={self.axes(a)}, keepdims=True)",
            f"{t}.sum({self.axes(a)})",
            f"np.linalg.norm({t}, 1, axis={self.axis(a)})",
            f"scipy.special.{self.pick('softmax', 'log_softmax')}({t}, axis={self.axes(a)})",
        )

    def transposes(self, t, a):
        order = tuple(self.random.sample(range(a.ndim), a.ndim))
        return self.pick(
            f"{t}.mT",
            f"{t}.transpose{order}",
            f"np.transpose({t}, axes={order})",
            f"np.swapaxes({t}, {self.axis(a)}, {self.axis(a)})",
            f"np.moveaxis({t}, {self.axes(a)}, {self.axes(a)})",
            f"np.flip({t}, {self.pick(None, self.axes(a))})",
        )

    def reshapes(self, t, a):
        sizes = [self.pick("1", f"{t}.shape[{axis}]") for axis in self.random.sample(range(a.ndim), a.ndim)]
        sizes[self.random.randrange(a.ndim)] = self.pick("-1", "-1, 1", "-1, h")
        return self.pick(
            f"{t}.reshape({', '.join(sizes)})",
            f"np.reshape({t}, ({', '.join(sizes)},))",
            f"{t}.ravel()",
            f"np.expand_dims({t}, {self.axes(a, 1)})",
            f"np.squeeze({t}, {None if t in SHAPES else self.axis(a)})",
        )

    def einsums(self, t, a):
        s = self.other(a)
        dots = self.pick("", "", "...")
        groups = [
            "".join({2: "H", 3: "N", 4: "i", 5: "j"}.get(size, self.pick(*"pi")) for size in x.shape[len(dots) // 2 :])
            for x in (a, run(s))
        ]
        letters = sorted(set("".join(groups)))
        output = "".join(self.random.sample(letters, self.random.randint(0, len(letters))))
        return f"np.einsum('{dots}{groups[0]},{groups[1]}{dots}{self.pick('', f'->{dots}{output}')}', {t}, {s})"

    def joins(self, t, a):
        s = self.pick(self.other(a), f"np.tanh({t})")
        return self.pick(
            f"np.concatenate([{t}, {s}], axis={self.axis(a)})",
            f"np.concatenate(({t}, {s}, {t}))",
            f"np.stack([{t}, {s}], axis={self.axis(a, 1)})",
            f"np.{self.pick('hstack', 'vstack', 'array', 'block')}([{t}, {s}])",
            f"np.block([[{t}, {s}], [{s}, {t}]])",
        )

    def products(self, t, a):
        s = self.other(a)
        text = self.pick(f"({t} @ {s})", f"({s} @ {t})", f"({t} @ {s}.mT)")
        return t if run(text).ndim == 2 and is_row_or_column(run(text)) else text

    def linear_algebra(self, t, a):
        square = f"({t}.mT @ {t} + np.eye({t}.shape[-1]))"
        text = self.pick(
            f"np.linalg.{self.pick('inv', 'det', 'trace')}({square})",
            f"np.linalg.solve({square}, {self.other(a)})",
            f"np.linalg.matrix_power({square}, -2)",
            f"np.{self.pick('tril', 'triu')}({t})",
        )
        return t if a.ndim < 2 or is_row_or_column(a) or is_row_or_column(run(text)) else text


FORMS = "broadcasting subscripts labels reductions transposes reshapes einsums joins products linear_algebra".split()  # noqa: SIM905
