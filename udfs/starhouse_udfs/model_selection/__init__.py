"""The numerical parts of the default vote: Gaussian evidence, density dips, neighbour-graph contacts and the score."""
