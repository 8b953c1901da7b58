"""Simulate a catalogue as a sequence of chunks. Any process can generate any chunk from the seed alone."""

from dataclasses import asdict, dataclass, field, fields

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from starhouse.simulation.clusters import MIN_MEMBERS, Cluster, compute_expected_mass_msun, draw_cluster, draw_members
from starhouse.simulation.galaxy import draw_field
from starhouse.simulation.instrument import Stars, observe_stars
from starhouse.simulation.sky import Cone, compute_triad
from starhouse_udfs.errors import ConfigurationError

CHUNK_STARS = 200_000  # maximum rows per chunk
_STARS_PER_CLUSTER = 4000  # determines the default cluster count
_MIN_STARS_PER_CLUSTER = 4 * MIN_MEMBERS  # determines the maximum cluster count

# Spawn keys of the independent random streams.
_ID_STREAM = 0
_CLUSTER_STREAM = 1
_STAR_STREAM = 2


@dataclass(frozen=True)
class Survey:
    """The parameters of a simulated catalogue. `catalogue` describes them."""

    n_stars: int
    seed: int = 0
    cone: Cone = field(default_factory=Cone)
    g_limit: float = 18.0
    clusters: int | tuple[Cluster, ...] | None = None
    release: str = "dr3"

    def __post_init__(self) -> None:
        if self.release not in ("dr3", "dr4"):
            raise ConfigurationError(f"release {self.release!r} cannot be simulated; use 'dr3' or 'dr4'")
        if self.n_stars < 1 or self.seed < 0:
            raise ConfigurationError(
                f"cannot simulate {self.n_stars} stars with seed {self.seed}; use n_stars >= 1 and seed >= 0"
            )
        if not 8 <= self.g_limit <= 22:
            raise ConfigurationError(
                f"the magnitude limit g_limit={self.g_limit} is out of range; use a value from 8 to 22"
            )
        max_clusters = self.n_stars // _MIN_STARS_PER_CLUSTER
        if not 0 <= self.n_clusters <= max_clusters:
            raise ConfigurationError(
                f"n_stars={self.n_stars} cannot hold {self.n_clusters} clusters; use 0 to {max_clusters} clusters"
            )
        if isinstance(self.clusters, tuple):
            centres = np.array(
                [compute_triad(cluster.ra_deg, cluster.dec_deg)[0] for cluster in self.clusters]
            ).reshape(-1, 3)
            if not self.cone.contains(centres.T).all():
                raise ConfigurationError(
                    f"a centre in clusters is outside the cone {self.cone}; move it or widen the cone"
                )

    @property
    def n_clusters(self) -> int:
        if self.clusters is None:
            return max(self.n_stars // _STARS_PER_CLUSTER, min(self.n_stars // 500, 5))
        return len(self.clusters) if isinstance(self.clusters, tuple) else self.clusters

    @property
    def n_chunks(self) -> int:
        return -(-self.n_stars // CHUNK_STARS)

    def _get_chunk_range(self, total: int, index: int) -> range:
        """Return the part of `range(total)` that belongs to chunk `index`."""
        return range(total * index // self.n_chunks, total * (index + 1) // self.n_chunks)

    def _create_rng(self, stream: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(stream, index)))

    def _draw_chunk_clusters(self, index: int) -> dict[int, Cluster]:
        """Return the clusters of chunk `index`, keyed by id. Randomly drawn clusters use at most half of its rows."""
        cluster_indices = self._get_chunk_range(self.n_clusters, index)
        if isinstance(self.clusters, tuple):
            return {cluster_index + 1: self.clusters[cluster_index] for cluster_index in cluster_indices}
        rng, clusters = self._create_rng(_CLUSTER_STREAM, index), {}
        spare_rows = len(self._get_chunk_range(self.n_stars, index)) // 2 - MIN_MEMBERS * len(cluster_indices)
        for cluster_index in cluster_indices:
            clusters[cluster_index + 1] = draw_cluster(rng, self.cone, self.g_limit, MIN_MEMBERS + spare_rows // 2)
            spare_rows -= clusters[cluster_index + 1].n_members - MIN_MEMBERS
        return clusters

    def _generate_source_ids(self, rows: range) -> np.ndarray:
        # An odd multiplier permutes the integers modulo 2^60, so the ids are unique, unordered and not exactly
        # representable as float64. The seeded offset makes the ids of different catalogues differ.
        counter = np.arange(rows.start, rows.stop, dtype=np.uint64) + self._create_rng(_ID_STREAM).integers(
            2**60, dtype=np.uint64
        )
        return (counter * np.uint64(0x9E3779B97F4A7C15) % 2**60 + 2**60).astype(np.int64)

    def chunk(self, index: int) -> pa.Table:
        """Simulate chunk `index` of `n_chunks`: field stars from the whole cone and complete clusters, shuffled."""
        rng = self._create_rng(_STAR_STREAM, index)
        rows = self._get_chunk_range(self.n_stars, index)
        clusters = self._draw_chunk_clusters(index)
        sizes = [cluster.n_members for cluster in clusters.values()]
        n_field = len(rows) - sum(sizes)
        if n_field < 0:
            raise ConfigurationError(
                f"{sum(sizes)} members do not fit in a chunk of {len(rows)} stars; use smaller clusters"
            )
        groups = [draw_field(rng, n_field, self.cone, self.g_limit)]
        groups += [draw_members(rng, cluster, self.g_limit, self.cone) for cluster in clusters.values()]
        order = rng.permutation(len(rows))
        stars = Stars(*(np.concatenate(parts, axis=-1).take(order, axis=-1) for parts in zip(*groups, strict=True)))
        labels = np.repeat([0, *clusters], [n_field, *sizes])[order]
        ids, columns = pa.array(self._generate_source_ids(rows)), observe_stars(rng, stars, self.release)
        return pa.table(
            {
                "source_id": ids,
                "designation": pc.binary_join_element_wise("Simulated", ids.cast(pa.string()), " "),
                **{name: pa.array(values, mask=np.isnan(values)) for name, values in columns.items()},
                "true_cluster": pa.array(labels, pa.int32(), mask=labels == 0),
            }
        )

    def stars(self) -> pd.DataFrame:
        """Simulate all chunks, and return them as one DataFrame."""
        table = pa.concat_tables(self.chunk(index) for index in range(self.n_chunks))
        return table.to_pandas(types_mapper={pa.int32(): pd.Int32Dtype()}.get)

    def true_clusters(self) -> pd.DataFrame:
        """Return one row per cluster, with `true_cluster`, the fields of `Cluster`, and `mass_msun`."""
        rows = [
            {
                "true_cluster": cluster_id,
                **asdict(cluster),
                "mass_msun": compute_expected_mass_msun(cluster, self.g_limit),
            }
            for index in range(self.n_chunks)
            for cluster_id, cluster in self._draw_chunk_clusters(index).items()
        ]
        return pd.DataFrame(rows, columns=["true_cluster", *(column.name for column in fields(Cluster)), "mass_msun"])


SAMPLE = Survey(
    n_stars=6000,
    seed=1,
    cone=Cone(118.0, -38.0, 1.5),
    g_limit=18.5,
    clusters=(
        Cluster(420, 117.6, -37.7, 420, -9.6, 5.2, 18, radius_pc=1.8, age_myr=120, extinction_mag=0.25),
        Cluster(300, 118.9, -38.5, 850, -2.1, -3.4, 31, age_myr=700, extinction_mag=0.5, elongation=1.8),
        Cluster(220, 117.2, -38.7, 1400, -6.3, 0.8, 42, radius_pc=2.4, age_myr=1800, extinction_mag=0.7),
        Cluster(140, 118.6, -37.2, 620, 3.5, 7.9, 9, 1.3, extinction_mag=0.4, tail_share=0.2, position_angle_deg=120),
        Cluster(70, 118.1, -38.9, 1100, -4.8, 8.1, 25, radius_pc=1.5, age_myr=40, extinction_mag=0.6),
    ),
)


def catalogue(
    n_stars: int,
    seed: int = 0,
    *,
    cone: tuple[float, float, float] | None = None,
    g_limit: float = Survey.g_limit,
    clusters: int | tuple[Cluster, ...] | None = None,
    release: str = Survey.release,
) -> pd.DataFrame:
    """Simulate a catalogue with the Gaia archive's columns and the label `true_cluster`.

    Args:
        n_stars: The exact row count.
        seed: The random seed, 0 or more.
        cone: (ra, dec, radius) in degrees. The default is the whole sky.
        g_limit: The faintest G, from 8 to 22.
        clusters: The number of clusters to draw, or the clusters themselves. The default depends on `n_stars`.
        release: The release whose errors are simulated, "dr3" or "dr4".
    """
    return Survey(n_stars, seed, Cone(*cone or ()), g_limit, clusters, release).stars()


def sample() -> pd.DataFrame:
    """Simulate the bundled sample: a cone with five well-separated clusters."""
    return SAMPLE.stars()
