"""Gaussian mixtures with full covariances."""

from collections.abc import Iterable, Sequence

import numpy as np

from starhouse_udfs.fitting.algorithms.kmeans import SPLIT_ITERATIONS, SPLIT_TOLERANCE, KMeansSearch, bisect_cluster
from starhouse_udfs.fitting.gaussians import Mixture, compute_variance_floor, run_em
from starhouse_udfs.fitting.model import Settings, Solution
from starhouse_udfs.fitting.points import Points
from starhouse_udfs.fitting.split_merge import SEARCH_TOLERANCE, SearchResult, Split, SplitMergeSearch

# The cap on the entropy penalty per point. Every fit of a continuum reaches it, so those are ranked by likelihood.
_MAX_ENTROPY = 0.06
# The final run stops when the log-likelihood per point changes by less than this.
_FINAL_TOLERANCE = 2e-5
# A Mahalanobis distance that no point of a Gaussian reaches, at the feature counts that are fitted.
_OUTLIER_DISTANCE = 15


def _run_penalised_em(
    points: Points, start: Mixture, max_iterations: int, tolerance: float, max_entropy: float
) -> SearchResult[Mixture]:
    """Run EM with the regularisation and the penalised loss of the search. They correct three biases of likelihood.

    First, a component with few points for its p features overfits them, so that no point can leave it. Correlations are
    therefore shrunk by a prior equivalent to p + 2 points.

    Second, splitting one large non-Gaussian cluster can gain more than separating two small clusters. The
    classification entropy, up to `max_entropy`, is therefore added to the loss, as in the integrated completed
    likelihood (Biernacki, Celeux & Govaert 2000).

    Third, a mean and a variance fit their n training points better than new points, by 2 + 6 / (n - 3) in
    log-likelihood. The second term of this optimism grows as a component shrinks, and is also added.
    """
    p = points.rows.shape[1]
    result = run_em(points, start, max_iterations, tolerance, prior_rows=p + 2)
    optimism = (6 * p / (result.mixture.weights * points.total_weight - 3).clip(0.25)).sum() / points.total_weight
    loss = result.loss + min(result.entropy, max_entropy) + optimism
    return SearchResult(result.mixture, loss, result.iterations, result.converged)


def initialise_mixture(points: Points, centres: np.ndarray, floor: np.ndarray) -> Mixture:
    """Return the mixture of the points nearest to each of the (k, p) `centres`.

    This is one EM step from spherical components of negligible variance, with the (p,) variance `floor`.
    """
    k, p = centres.shape
    whitening_matrices = np.tile(np.eye(p, dtype=np.float32) * 1e10, (k, 1, 1))
    start = Mixture(np.full(k, 1 / k), np.ascontiguousarray(centres, np.float32), whitening_matrices, floor)
    return _run_penalised_em(points, start, 1, 0, 0).model


class MixtureSearch(SplitMergeSearch[Mixture]):
    """The split-and-merge search for Gaussian mixtures, initialised from the best k-means fits."""

    max_rounds = 3

    def __init__(self, points: Points, settings: Settings) -> None:
        super().__init__(points, settings)
        self.floor = compute_variance_floor(points)
        self.kmeans = KMeansSearch(self.points, settings)

    def search_optima(self, ks: Sequence[int]) -> None:
        self.kmeans.search_optima(ks)
        super().search_optima(ks)

    def generate_starts(self, k: int) -> Iterable[Mixture]:
        return [initialise_mixture(self.points, self.kmeans.best_results[k].model.centres, self.floor)]

    def evaluate_start(self, start: Mixture, max_iterations: int) -> SearchResult[Mixture]:
        return _run_penalised_em(self.points, start, max_iterations, SEARCH_TOLERANCE, _MAX_ENTROPY)

    def refine_model(self, start: Mixture, max_iterations: int) -> Solution:
        result = run_em(self.all_points, start, max_iterations, _FINAL_TOLERANCE)
        return Solution(result.mixture, result.iterations, result.converged)

    def split_cluster(self, cluster: Points) -> Split[Mixture]:
        single_gaussian = Mixture.from_covariances(np.ones(1), cluster.mean[None], cluster.covariance[None], self.floor)
        whitening_matrix = single_gaussian.whitening_matrices[0]
        whitened = Points((cluster.rows - single_gaussian.means) @ whitening_matrix.T, cluster.weights, cluster.space)
        # There are three initialisations. 2-means separates spherical clusters. Parallel elongated clusters require
        # 2-means on whitened rows. A dense cluster inside a diffuse one requires two components with the same mean and
        # different variances.
        kmeans_centres = bisect_cluster(cluster, self.rng, 0, SPLIT_ITERATIONS, SPLIT_TOLERANCE).halves.centres
        halves = bisect_cluster(whitened, self.rng, 2, SPLIT_ITERATIONS, SPLIT_TOLERANCE).halves
        whitened_kmeans_centres = single_gaussian.means + np.linalg.solve(whitening_matrix, halves.centres.T).T
        equal_weights = np.full(2, 0.5)
        starts = [
            initialise_mixture(cluster, kmeans_centres, self.floor),
            Mixture(
                equal_weights,
                np.ascontiguousarray(whitened_kmeans_centres),
                np.array([2 * whitening_matrix, 2 * whitening_matrix]),
                self.floor,
            ),
            Mixture(
                equal_weights,
                single_gaussian.means.repeat(2, axis=0),
                np.array([1.3 * whitening_matrix, whitening_matrix / 1.3]),
                self.floor,
            ),
        ]
        # A few distant rows add too little inertia for 2-means to separate them, but they greatly reduce the likelihood
        # of a single Gaussian.
        distances = np.linalg.norm(whitened.rows, axis=1)
        if distances.max() > _OUTLIER_DISTANCE:
            starts.append(
                initialise_mixture(cluster, np.array([cluster.mean, cluster.rows[distances.argmax()]]), self.floor)
            )
        runs = (_run_penalised_em(cluster, start, 2 * SPLIT_ITERATIONS, SPLIT_TOLERANCE, np.inf) for start in starts)
        best = min(runs, key=lambda run: run.loss)
        return Split(
            best.model, cluster.total_weight * (_run_penalised_em(cluster, single_gaussian, 2, 0, 0).loss - best.loss)
        )

    def apply_splits(self, model: Mixture, halves: dict[int, Mixture]) -> Mixture:
        unsplit = np.delete(np.arange(model.k), list(halves))
        return Mixture(
            np.concatenate(
                [model.weights[unsplit], *(model.weights[label] * half.weights for label, half in halves.items())]
            ),
            np.concatenate([model.means[unsplit], *(half.means for half in halves.values())]),
            np.concatenate([model.whitening_matrices[unsplit], *(half.whitening_matrices for half in halves.values())]),
            self.floor,
        )

    def merge_closest_pair(self, model: Mixture) -> Mixture:
        # Merging two components loses at most half the increase in sum(weight * log det covariance) (Runnalls 2007).
        weights, means, covariances = model.weights, model.means.astype(np.float64), model.covariances
        weighted_log_determinants = (
            -2 * weights * np.log(np.diagonal(model.whitening_matrices, axis1=1, axis2=2)).sum(axis=1, dtype=np.float64)
        )
        candidates = []
        for a in range(model.k - 1):
            b = np.arange(a + 1, model.k)
            pair_weight, offset = weights[a] + weights[b], means[b] - means[a]
            fraction = (weights[b] / pair_weight)[:, None, None]
            pooled = (1 - fraction) * (
                covariances[a] + fraction * offset[:, :, None] * offset[:, None, :]
            ) + fraction * covariances[b]
            costs = (
                pair_weight * np.linalg.slogdet(pooled).logabsdet
                - weighted_log_determinants[a]
                - weighted_log_determinants[b]
            )
            i = costs.argmin()
            candidates.append((costs[i], a, b[i], pair_weight[i], means[a] + fraction[i, 0] * offset[i], pooled[i]))
        _, a, removed_index, *component = min(candidates, key=lambda candidate: candidate[0])
        parameters = [weights.copy(), means, covariances]
        for values, value in zip(parameters, component, strict=True):
            values[a] = value
        weights, means, covariances = (np.delete(values, removed_index, axis=0) for values in parameters)
        return Mixture.from_covariances(weights, means, covariances, self.floor)


def fit_models(points: Points, ks: Sequence[int], settings: Settings) -> list[Solution]:
    """Return the best mixture found for each of `ks`."""
    return MixtureSearch(points, settings).fit_models(ks)
