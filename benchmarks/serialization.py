"""Compare the CPU time and size of JSON documents and pickles, for random models with the shapes of a sweep's."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from tabulate import tabulate

from starhouse import settings
from starhouse_udfs.fitting.algorithms.bisecting_kmeans import Tree
from starhouse_udfs.fitting.centres import Means
from starhouse_udfs.fitting.fits import Fit, get_swept_ks
from starhouse_udfs.fitting.gaussians import Mixture
from starhouse_udfs.fitting.model import Model
from starhouse_udfs.fitting.points import CoordinateTransform
from starhouse_udfs.serialization import deserialize, serialize

# For each sweep: the feature count, and the settings that differ from the defaults.
SWEEPS: dict[str, tuple[int, dict[str, Any]]] = {
    "default, 5 features": (5, {}),
    "default, 20 features": (20, {}),
    "k to 500, 8 features": (8, {"k_max": 500}),
    "every k to 500, 8 features": (8, {"k_max": 500, "k_step": 1}),
    "k to 500, 2,000 features, no mixtures": (2_000, {"k_max": 500, "algorithms": ["kmeans", "bisecting_kmeans"]}),
}


def generate_fits(feature_count: int, sweep_settings: dict[str, Any]) -> Iterator[Fit]:
    """Yield a fit with random parameters for each algorithm and k of `sweep_settings`."""
    rng = np.random.default_rng(0)
    space = CoordinateTransform.from_features(rng.normal(size=(10, feature_count)))

    def draw_parameters(*shape: int) -> np.ndarray:
        return rng.standard_normal((*shape, feature_count), np.float32)

    factories: dict[str, Callable[[int], Model]] = {
        "kmeans": lambda k: Means(draw_parameters(k)),
        "bisecting_kmeans": lambda k: Tree(np.arange(k - 1), draw_parameters(2 * (k - 1))),
        "gmm": lambda k: Mixture(
            rng.random(k), draw_parameters(k), np.tril(draw_parameters(k, feature_count)), rng.random(feature_count)
        ),
    }
    for algorithm in sweep_settings["algorithms"]:
        for k in get_swept_ks(sweep_settings):
            yield Fit(algorithm, factories[algorithm](k), space, 10, True, 10_000, rng.random(), k)


def time_calls(function: Callable[[Any], Any], arguments: Sequence[Any]) -> tuple[list[Any], float]:
    """Return the result of `function` for each of `arguments`, and the total CPU time in seconds."""
    start = time.process_time()
    results = [function(argument) for argument in arguments]
    return results, time.process_time() - start


def main() -> None:
    rows = []
    for name, (feature_count, overrides) in SWEEPS.items():
        fits = list(generate_fits(feature_count, settings.defaults() | overrides))
        for format_name, write, read in (("pickle", pickle.dumps, pickle.loads), ("JSON", serialize, deserialize)):
            values, write_seconds = time_calls(write, fits)
            read_seconds = time_calls(read, values)[1]
            rows.append((name, len(fits), format_name, write_seconds, read_seconds, sum(map(len, values)) / 1e6))
    print(tabulate(rows, ["sweep", "fits", "format", "write, s", "read, s", "MB"], "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
