"""What torchrun, mpirun and srun tell a process about its place in a job."""

import os

# Each launcher has a variable for the rank and one for the job's size. The most specific launcher comes first, since
# one can run inside another.
VARIABLES = {
    "RANK": "WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_RANK": "MV2_COMM_WORLD_SIZE",
    "PMI_RANK": "PMI_SIZE",
    "SLURM_PROCID": "SLURM_STEP_NUM_TASKS",
}


def own_rank() -> int | None:
    """Return the rank of gpuwhy's own process, or None unless it was started as one of several."""
    for rank_variable, size_variable in VARIABLES.items():
        rank = os.environ.get(rank_variable, "")
        size = os.environ.get(size_variable, "")
        if rank.isdecimal() and size.isdecimal():
            return int(rank) if int(size) > 1 else None
    return None
