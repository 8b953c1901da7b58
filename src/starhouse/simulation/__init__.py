"""Simulate reproducible Gaia-like catalogues with known clusters. docs/simulation.md describes the model."""

from starhouse.simulation.clusters import Cluster, cluster_stars
from starhouse.simulation.sky import Cone
from starhouse.simulation.survey import SAMPLE, Survey, catalogue, sample

__all__ = ["SAMPLE", "Cluster", "Cone", "Survey", "catalogue", "cluster_stars", "sample"]
