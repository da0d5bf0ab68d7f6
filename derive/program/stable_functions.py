"""Entrywise functions that the passes bring in, and that an author cannot type."""

from derive.core.op import Op

finite = Op("finite", "()->()")
log_normcdf = Op("log_normcdf", "()->()")
