"""A trace's tables as a folder of Parquet files."""

from pathlib import Path

from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.files import replacing
from gpuwhy.support.progress import stage
from gpuwhy.trace.model import Trace
from gpuwhy.trace.saved import to_parquet
from gpuwhy.trace.schema import TABLES


@stage("Writing the tables")
def write_parquet(trace: Trace, folder: str) -> None:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GpuwhyError(f"Cannot make the folder {folder}: {error.strerror}. Give -o another place.") from error
    for name in TABLES:
        with replacing(Path(folder, f"{name}.parquet")) as file:
            file.write(to_parquet(trace.table(name)))
