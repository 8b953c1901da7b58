"""Outlier detection by a fitted score. The fraction `outlier_share` of rows with the highest scores is removed."""
