"""What this process was granted, and what it has used."""

import os
import resource
import sys

from mus4mc import defaults

_GRANTS = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NCPUS", "PBS_NUM_PPN", "NSLOTS", "LSB_DJOB_NUMPROC")


def worker_count(asked: int | None = None) -> int:
    """Return `asked`, or else the least of the affinity mask, the cgroup quota and the scheduler's grant."""
    if asked is not None:
        defaults.check_at_least("workers", asked, 1)
        return asked
    from dask.system import cpu_count  # knows the cgroup quota

    limits = [cpu_count()]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    limits += [int(grant) for name in _GRANTS if (grant := os.environ.get(name, "")).isdecimal()]
    return max(1, min(limits))


def peak_memory() -> int:
    """Return this process's peak resident size in bytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
