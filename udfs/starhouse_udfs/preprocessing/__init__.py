"""Preprocessing: the selection, encoding, scaling, imputation and projection of a table's columns."""
