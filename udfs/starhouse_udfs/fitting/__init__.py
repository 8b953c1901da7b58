"""The clustering algorithms. `fit_array` fits each of them at every k, without Spark."""

from starhouse_udfs.fitting.fits import fit_array

__all__ = ["fit_array"]
