"""The progress of an unpublished build, from which `dbt retry` resumes it."""

import json
from dataclasses import asdict, dataclass, field

from starhouse.storage import files
from starhouse.storage.locations import Location

CHECKPOINT_FILE = "retry-checkpoint.json"


@dataclass
class Checkpoint:
    """The progress of the unpublished build whose tables are in a study's staging area."""

    invocation_id: str = ""  # of the failed command, or of its latest retry
    succeeded_tables: list[str] = field(default_factory=list)  # unique ids
    rebuilt_tables: list[str] = field(default_factory=list)  # aliases


def read_checkpoint(work_directory: Location, invocation_id: str) -> Checkpoint:
    """Return the checkpoint of `invocation_id`; it is empty if that began no build, or a later build replaced it."""
    path = work_directory / CHECKPOINT_FILE
    checkpoint = Checkpoint(**json.loads(path.read_text())) if path.is_file() else Checkpoint()
    return checkpoint if checkpoint.invocation_id == invocation_id else Checkpoint()


def write_checkpoint(work_directory: Location, checkpoint: Checkpoint) -> None:
    files.write_text(work_directory / CHECKPOINT_FILE, json.dumps(asdict(checkpoint)))


def delete_checkpoint(work_directory: Location) -> None:
    (work_directory / CHECKPOINT_FILE).unlink(missing_ok=True)
