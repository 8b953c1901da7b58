"""The cores, memory and directories of this machine that Spark may use."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psutil

from starhouse_udfs.errors import ConfigurationError

RESOURCE_SETTINGS = ("cores", "memory", "scratch", "jars")
DEFAULT_HEAP_FRACTION = 0.4  # of the memory limit; the Python workers need the rest
MAX_DEFAULT_HEAP_MB = 32_000  # above this the JVM disables compressed pointers
MIN_HEAP_MB = 1024
CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")


@dataclass(frozen=True)
class MachineResources:
    """The resolved values of RESOURCE_SETTINGS."""

    cores: int  # on this machine
    requested_cores: int | None  # the `cores` setting, which for Spark Connect describes the server
    heap_size: str  # in the JVM's notation, such as "4g"
    scratch_directory: Path | None
    jar_directory: Path | None

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Take each value from `settings`, else from its STARHOUSE_ variable, else from the machine's limits."""
        cores, memory, scratch, jars = (
            settings.get(key) or os.environ.get(f"STARHOUSE_{key.upper()}") for key in RESOURCE_SETTINGS
        )
        if cores and not (str(cores).isdigit() and int(cores) > 0):
            raise ConfigurationError(f"STARHOUSE_CORES is {cores!r}; give a whole number above 0.")
        return cls(
            cores=int(cores or count_available_cores()),
            requested_cores=settings.get("cores"),
            heap_size=memory or f"{compute_default_heap_mb()}m",
            scratch_directory=Path(scratch).expanduser().resolve() if scratch else None,
            jar_directory=Path(jars).expanduser().resolve() if jars else None,
        )


def count_available_cores() -> int:
    """Return the number of cores that the process's CPU affinity and cgroup quotas allow."""
    quotas = [value.split() for value in _read_cgroup_limits("", "cpu.max")]
    version_1_limits = (_read_cgroup_limits("cpu", f"cpu.cfs_{name}_us") for name in ("quota", "period"))
    quotas += map(list, zip(*version_1_limits, strict=True))
    quota_cores = [-(-int(quota) // int(period)) for quota, period in quotas if quota.isdigit()]
    return min([os.process_cpu_count() or 1, *quota_cores])


def compute_default_heap_mb() -> int:
    """Return DEFAULT_HEAP_FRACTION of the physical memory or of the cgroup's limit, whichever is less, in MiB."""
    limits = _read_cgroup_limits("", "memory.max") + _read_cgroup_limits("memory", "memory.limit_in_bytes")
    available_bytes = min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])
    return max(MIN_HEAP_MB, min(MAX_DEFAULT_HEAP_MB, int(available_bytes * DEFAULT_HEAP_FRACTION) >> 20))


def _read_cgroup_limits(controller: str, file_name: str) -> list[str]:
    """Read `file_name` in this process's cgroup and in each ancestor. In cgroup v2, `controller` is empty."""
    limits = []
    for line in CGROUP_MEMBERSHIP_FILE.read_text().splitlines() if CGROUP_MEMBERSHIP_FILE.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            group_path = Path(group.lstrip("/"))
            files = [CGROUP_ROOT / controller / path / file_name for path in (group_path, *group_path.parents)]
            limits += [file.read_text().strip() for file in files if file.exists()]
    return limits
