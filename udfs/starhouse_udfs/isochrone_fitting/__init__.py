"""Estimate a cluster's age, extinction, distance, metallicity and mass from its photometry and mean parallax."""
