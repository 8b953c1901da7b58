"""Builds of a study, the run log, and queries on the published tables."""
