"""Optima in decimal arithmetic, with proofs of their digits. docs/reference.md gives the argument.

spec.py     the fit as the user states it, as a problem in floats or in decimals
optimum.py  `reference_fit`: refine the float optimum, bound its error, and round it
proof.py    the bound on the distance to the true optimum, and the L1 optima that are not unique
"""

lazy from .optimum import (
    MAX_DIGITS,
    CertifiedOptimum,
    certify_optimum,
    fit_in_floats,
    reference_fit,
)
lazy from .spec import DecimalRows, FitSpec, compute_coefficient_floors
