"""How PyTorch spells each function. In a function along an axis, `#1` is that axis."""

from __future__ import annotations

from derive.targets.autodiff.spellings import common_spellings, functions_in, widened

SPELLINGS: dict[str, str] = {
    **common_spellings("torch"),
    **functions_in("torch", "relu sigmoid logit erf erfc digamma"),
    **functions_in("torch", "softmax log_softmax logsumexp", "#0, dim=#1"),
    **widened(log_normcdf="torch.special.log_ndtr", expm="torch.linalg.matrix_exp"),
    "max": "torch.amax(#0, dim=#1)",
    "softplus": "torch.nn.functional.softplus(#0, threshold=40)",  # above the usual 20, float64 would lose digits
    "normcdf": "_normcdf(#0)",
    "gamma": "_gamma(#0)",
    "gammaln": "torch.lgamma(#0)",
    "polygamma": "_polygamma(#1, #0)",
    "stop_gradient": "torch.detach(#0)",
    "expm_frechet": "_widened(_frechet(torch.linalg.matrix_exp), #0, #1)",
    "convolve": "_convolve(#0, #1)",
    "correlate": "_correlate(#0, #1)",
}

BESIDE_NUMBERS = {
    "maximum": "torch.clamp(#0, min=#1)",
    "minimum": "torch.clamp(#0, max=#1)",
    "clip": "torch.clamp(#0, #1, #2)",
}
