"""How NumPy and SciPy spell each entrywise operation. `#0` and `#1` stand for the arguments."""

from derive import ops
from derive.core.op import Op
from derive.ops.undefined import nan_if_any
from derive.program.stable_functions import expm1, finite, log_normcdf, logaddexp

_SAME_NAME = (
    ops.exp,
    ops.log,
    ops.log1p,
    expm1,
    ops.sqrt,
    ops.sin,
    ops.cos,
    ops.tan,
    ops.arctan,
    ops.sinh,
    ops.cosh,
    ops.tanh,
    ops.sign,
    ops.abs_,
)

ENTRYWISE: dict[Op, str] = {
    **{op: f"np.{op.name}(#0)" for op in _SAME_NAME},
    ops.pi: "np.pi",
    ops.erf: "scipy.special.erf(#0)",
    ops.gammaln: "scipy.special.gammaln(#0)",
    ops.digamma: "scipy.special.digamma(#0)",
    ops.polygamma: "scipy.special.polygamma(#1, #0)",
    ops.sigmoid: "scipy.special.expit(#0)",
    ops.softplus: "np.logaddexp(0, #0)",
    ops.normcdf: "scipy.special.ndtr(#0)",
    ops.where: "np.where(#0, #1, #2)",
    ops.maximum: "np.maximum(#0, #1)",
    ops.minimum: "np.minimum(#0, #1)",
    ops.relu: "np.maximum(#0, 0)",
    ops.clip: "np.clip(#0, #1, #2)",
    nan_if_any: "_nan_if_any(#0)",
    finite: "_finite(#0)",
    log_normcdf: "scipy.special.log_ndtr(#0)",
    logaddexp: "np.logaddexp(#0, #1)",
}
IN_MATH = {ops.erf: "math.erf", ops.gammaln: "math.lgamma"}  # for a module that may not import SciPy

# By name, for a line of code that stands alone. `#axis` stands for the axis.
OF_ARRAYS = {
    **{name: f"np.{name}(#0, axis=#axis)" for name in ("sum", "mean")},
    **{name: f"scipy.special.{name}(#0, axis=#axis)" for name in ("logsumexp", "softmax", "log_softmax")},
    **{name: f"np.{name}(#0)" for name in ("tril", "triu", "trace")},
    **{name: f"np.linalg.{name}(#0)" for name in ("inv", "det")},
    **{name: f"np.linalg.{name}(#0, #1)" for name in ("solve", "matrix_power")},
    **{name: f"scipy.linalg.{name}(#0)" for name in ("expm", "sinm", "cosm")},
    "norm": "np.linalg.norm(#0, axis=#axis)",
    "diagonal": "np.diag(#0)",
    "kron": "np.kron(#0, #1)",
    "vec": "np.ravel(#0, order='F')",
    "logdet": "np.linalg.slogdet(#0)[1]",
}
