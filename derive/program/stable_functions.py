"""Entrywise functions that the passes bring in, and that an author cannot type."""

from derive.core.op import Op

expm1 = Op("expm1", "()->()")
finite = Op("finite", "()->()")
logaddexp = Op("logaddexp", "(),()->()")
log_normcdf = Op("log_normcdf", "()->()")
