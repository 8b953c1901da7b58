"""The archive tests/support/format_2.tar.gz, written by commit 4222525 from simulated rows. Never regenerate it.

- `warehouse/`: the study `customers`, with the default preprocessing and mixtures, at the imposed k = 2. An earlier
  run had k = 3, so the cluster id 2 is retired.
- `new_rows.csv` and `assigned.csv`: the input and the output of that commit's `starhouse assign`.
- `pickles.parquet`: a pickle of every class that was stored, with that commit's outputs for test inputs.
- `customers.csv` and `write_*`: the dataset, and the scripts that wrote all of these.
"""

import shutil
from pathlib import Path

ARCHIVE = Path(__file__).parents[1] / "support/format_2.tar.gz"
STUDY = "customers"


def extract_archive(directory):
    shutil.unpack_archive(ARCHIVE, directory, filter="data")
    return directory
