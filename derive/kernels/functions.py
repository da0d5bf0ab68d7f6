"""Entrywise functions that the passes bring in, and that an author cannot type."""

from derive.core.expr import Function

expm1 = Function("expm1", latex="", numpy="np.expm1(#0)")
finite = Function("finite", latex="", numpy="_finite(#0)")
logaddexp = Function("logaddexp", latex="", numpy="np.logaddexp(#0, #1)", arity=2)
log_normcdf = Function("log_normcdf", latex="", numpy="scipy.special.log_ndtr(#0)")
