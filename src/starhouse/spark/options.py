"""The inputs that decide how Spark is started."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from starhouse.spark.machine import MachineResources

# Below this input size, planning and scheduling cost more than processing the rows.
SMALL_INPUT_BYTES = 8 << 20


def is_small_input(input_bytes: int | None) -> bool:
    """Return whether `input_bytes`, a size on disk, is known and below SMALL_INPUT_BYTES."""
    return input_bytes is not None and input_bytes < SMALL_INPUT_BYTES


@dataclass(frozen=True)
class StartOptions:
    """How to start Spark. They have no effect on a session that is already running."""

    resources: MachineResources
    # The size on disk of the data to be processed, if it is known.
    input_bytes: int | None = None
    # Whether to load and configure the S3 connector.
    uses_s3: bool = False
    # Whether to use the catalog of the user's spark-defaults.conf instead of a private in-memory one.
    uses_external_catalog: bool = False
    # The file descriptors of write locks. The JVM inherits them, because it outlives a killed Python process.
    lock_descriptors: Sequence[int] = ()
    extra_conf: Mapping[str, str] = field(default_factory=dict)
