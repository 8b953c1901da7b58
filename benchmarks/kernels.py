"""Time the k-means and mixture kernels against scikit-learn and faiss, with equal rows, start, iterations and cores.

The kernels are single-threaded, so one thread for each core processes shards of the rows, and their sums are added.
starhouse's time includes converting the rows to blocks. scikit-learn computes every objective, in float64.
"""

import argparse
import math
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import faiss
import numpy as np
from joblib import cpu_count
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.mixture import GaussianMixture
from tabulate import tabulate

from benchmarks import fitting_data
from starhouse_udfs.fitting.gaussians import MIN_VARIANCE_FRACTION, Mixture
from starhouse_udfs.fitting.lloyd import LloydState, reassign_points
from starhouse_udfs.fitting.points import CoordinateTransform, Points
from starhouse_udfs.fitting.sampling import sort_by_locality
from starhouse_udfs.steps.shards import SHARD_ROW_COUNT

# The limit on rows x k. scikit-learn's mixture has several arrays of that size, and takes minutes per iteration above
# it.
MAX_MIXTURE_VALUES = 25_000_000
# A sweep sorts its rows by locality once for all fits. For a single fit, sorting saves time only from about this k.
MIN_K_FOR_SORTING = 30


def make_star_features(n_rows: int) -> np.ndarray:
    """Return the five Cartesian features of up to `n_rows` simulated stars with a parallax error below 20%."""
    survey = fitting_data.simulate_bright_stars(n_rows * 5 // 4)
    columns = ["ra", "dec", "parallax", "parallax_error", "pmra", "pmdec"]
    stars = np.vstack([survey.chunk(i).select(columns).to_pandas() for i in range(survey.n_chunks)])
    ra, dec, parallax, _, pmra, pmdec = stars[stars[:, 2] > 5 * stars[:, 3]][:n_rows].T
    ra, dec = np.radians(ra), np.radians(dec)
    return np.c_[np.cos(ra) * np.cos(dec), np.sin(ra) * np.cos(dec), np.sin(dec), pmra, pmdec] / parallax[:, None]


def time_function[T](function: Callable[[], T], repeats: int) -> tuple[float, T]:
    """Return the shortest of `repeats` wall times of `function` in seconds, and its result."""
    times = []
    for _ in range(repeats):
        start = perf_counter()
        result = function()
        times.append(perf_counter() - start)
    return min(times), result


def make_shards(pool: ThreadPoolExecutor, x: np.ndarray, should_sort: bool) -> list[Points]:
    """Split the (n, p) `x` into shards, with at least one for each core."""
    space = CoordinateTransform(np.ones(x.shape[1], bool), np.zeros(x.shape[1]), 1.0)
    parts = np.array_split(x, max(cpu_count(), math.ceil(len(x) / SHARD_ROW_COUNT)))
    shards = [Points(rows, np.ones(len(rows), np.float32), space) for rows in parts]
    return list(pool.map(sort_by_locality, shards)) if should_sort else shards


def run_native_kmeans(x: np.ndarray, centres: np.ndarray, iterations: int) -> np.ndarray:
    """Return the (k, p) centres after `iterations` Lloyd iterations from `centres`."""
    with ThreadPoolExecutor(cpu_count()) as pool:
        shards = make_shards(pool, x, should_sort=len(centres) >= MIN_K_FOR_SORTING)
        states, centres = [LloydState.from_centres(shard, centres) for shard in shards], centres.copy()
        for _ in range(iterations):
            list(
                pool.map(
                    lambda shard, state: reassign_points(shard.blocks, shard.block_weights, centres, state),
                    shards,
                    states,
                )
            )
            sums = np.sum([state.sums for state in states], axis=0)
            np.divide(sums[:, :-1], sums[:, -1:], out=centres, where=sums[:, -1:] > 0)
    return centres


def run_native_mixture(x: np.ndarray, mixture: Mixture, iterations: int) -> Mixture:
    """Return `mixture` after `iterations` EM iterations."""
    with ThreadPoolExecutor(cpu_count()) as pool:
        shards = make_shards(pool, x, should_sort=mixture.k >= MIN_K_FOR_SORTING)
        for _ in range(iterations):
            mixture = mixture.run_m_step(np.sum(list(pool.map(mixture.compute_statistics, shards)), axis=0))
    return mixture


def benchmark_kmeans(x: np.ndarray, start: np.ndarray, iterations: int, repeats: int) -> list[object]:
    """Time k-means from the (k, p) centres `start`, and return a row of the result table."""

    def fit_sklearn(algorithm: str) -> np.ndarray:
        estimator = KMeans(len(start), init=start, max_iter=iterations, tol=0, algorithm=algorithm).fit(x)
        return estimator.cluster_centers_

    def fit_faiss() -> np.ndarray:
        estimator = faiss.Kmeans(x.shape[1], len(start), niter=iterations, max_points_per_centroid=len(x))
        estimator.train(x, init_centroids=start)
        return np.asarray(estimator.centroids)

    def compute_inertia(centres: np.ndarray) -> float:
        return float((pairwise_distances_argmin_min(x.astype(float), centres.astype(float))[1] ** 2).sum())

    native_seconds, native_centres = time_function(lambda: run_native_kmeans(x, start, iterations), repeats)
    peers = {
        "scikit-learn": time_function(lambda: fit_sklearn("lloyd"), repeats),
        "faiss": time_function(fit_faiss, repeats),
    }
    # Elkan's variant stores a bound for every row and centre, so it is skipped for large inputs.
    if len(x) * len(start) < 5 * MAX_MIXTURE_VALUES:
        peers["scikit-learn"] = min(
            peers["scikit-learn"], time_function(lambda: fit_sklearn("elkan"), 1), key=lambda r: r[0]
        )
    best_peer_seconds, centres = min(peers.values(), key=lambda result: result[0])
    excess = compute_inertia(native_centres) / compute_inertia(centres) - 1
    return [
        "k-means",
        len(start),
        len(x),
        iterations,
        native_seconds,
        *(p[0] for p in peers.values()),
        best_peer_seconds / native_seconds,
        excess,
    ]


def benchmark_mixture(x: np.ndarray, start: np.ndarray, iterations: int, repeats: int) -> list[object]:
    """Time EM from the (k, p) means `start`, and return a row of the result table."""
    k, p = start.shape
    x, weights, identities = x[: MAX_MIXTURE_VALUES // k], np.full(k, 1 / k), np.tile(np.eye(p), (k, 1, 1))
    initial_mixture = Mixture.from_covariances(weights, start, identities, np.full(p, MIN_VARIANCE_FRACTION))
    native_seconds, model = time_function(lambda: run_native_mixture(x, initial_mixture, iterations), repeats)
    initial_values = {"weights_init": weights, "means_init": start, "precisions_init": identities}
    peer = GaussianMixture(k, tol=0, max_iter=iterations, init_params="random_from_data", **initial_values)
    peer_seconds, _ = time_function(lambda: peer.fit(x), 1)
    peer_loss = -peer.score(x.astype(float))
    peer.weights_, peer.means_, peer.precisions_cholesky_ = (
        model.weights,
        model.means,
        model.whitening_matrices.mT.astype(float),
    )
    excess = (-peer.score(x.astype(float)) - peer_loss) / abs(peer_loss)
    return ["mixture", k, len(x), iterations, native_seconds, peer_seconds, None, peer_seconds / native_seconds, excess]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    fitting_data.add_arguments(parser)
    parser.add_argument("--k", type=int, nargs="+", default=[10, 50, 500])
    parser.add_argument("--iterations", type=int, default=20, help="the iteration count of k-means")
    parser.add_argument("--mixture-iterations", type=int, default=5, help="0 skips the mixtures")
    parser.add_argument("--repeats", type=int, default=3, help="the shortest time is reported")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    x = make_star_features(args.rows) if args.data == "stars" else fitting_data.make_blobs(args.rows, args.features)
    x = np.ascontiguousarray((x - x.mean(axis=0)) / x.std(axis=0), np.float32)
    initial_values = [kmeans_plusplus(x[:20_000], k, random_state=0)[0] for k in args.k]
    rows = [benchmark_kmeans(x, start, args.iterations, args.repeats) for start in initial_values]
    rows += [
        benchmark_mixture(x, start, args.mixture_iterations, args.repeats)
        for start in initial_values
        if args.mixture_iterations
    ]
    print(f"{args.data}, {x.shape[1]} features, {cpu_count()} cores\n")
    headers = ["", "k", "rows", "iterations", "starhouse (s)", "scikit-learn (s)", "faiss (s)", "speedup", "objective"]
    print(tabulate(rows, headers, "github", floatfmt=("", "", "", "", ".3f", ".2f", ".2f", ".1f", "+.3%"), intfmt=","))


if __name__ == "__main__":
    main()
