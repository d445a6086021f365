"""What torchrun, mpirun and srun tell a process about its place in a job."""

import os

# The most specific launcher first, since one can run inside another.
VARIABLES = {
    "RANK": "WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_RANK": "MV2_COMM_WORLD_SIZE",
    "PMI_RANK": "PMI_SIZE",
    "SLURM_PROCID": "SLURM_STEP_NUM_TASKS",
}


def own_rank() -> int | None:
    """None unless gpuwhy itself was started as one of several ranks."""
    for names in VARIABLES.items():
        rank, size = (os.environ.get(name, "") for name in names)
        if rank.isdecimal() and size.isdecimal():
            return int(rank) if int(size) > 1 else None
    return None
