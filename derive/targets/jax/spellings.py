"""How JAX spells each function. In a function along an axis, `#1` is that axis."""

from __future__ import annotations

from derive.targets.autodiff.spellings import common_spellings, functions_in, widened

SPELLINGS: dict[str, str] = {
    **common_spellings("jnp"),
    **functions_in("jax.nn", "relu sigmoid softplus"),
    **functions_in("jax.nn", "softmax log_softmax logsumexp", "#0, axis=#1"),
    **functions_in("jax.scipy.special", "erf erfc gamma gammaln digamma logit"),
    **functions_in("jnp", "convolve correlate", "#0, #1"),
    **widened(normcdf="jax.scipy.special.ndtr", log_normcdf="jax.scipy.special.log_ndtr"),
    **widened(inv="jnp.linalg.inv", cholesky="jnp.linalg.cholesky"),
    "max": "jnp.max(#0, axis=#1)",
    "polygamma": "jax.scipy.special.polygamma(#1, #0)",
    "stop_gradient": "jax.lax.stop_gradient(#0)",
}

BESIDE_NUMBERS = {name: SPELLINGS[name] for name in ("maximum", "minimum", "clip", "logaddexp")}
