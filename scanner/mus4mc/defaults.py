"""Every option's default and choices. The help text and the library's checks both come from here.

It imports nothing heavy, since `--help` reads it.
"""

from collections.abc import Sequence

from mus4mc.errors import UsageError

MODEL = "mouse"  # where there is no genome, or too little of one, to match
FPR = 0.01

AUTO = "auto"
ENGINES = ("fused", "onnxruntime")
DEVICES = ("cpu", "cuda")

BOTH_STRANDS = "both"
STRANDS = (BOTH_STRANDS, "+", "-")
PREDICT_STRAND = "+"
CONTEXTS = ("CG", "CHG", "CHH")
CONTIG_STYLES = ("ucsc", "ensembl")
FEATURE = "gene"

SCHEDULERS = ("slurm", "pbs", "sge", "lsf")
TASK_CPUS, GPU_TASK_CPUS = 2, 8

MIN_COVERAGE = 10
MIN_QUALITY = 0
BEDMETHYL_MIN_PERCENT = 50
MIN_MOTIF_FRACTION = 0.2

MODIFICATION = "4mC"
MOLECULE = "DNA"
MOLECULES = (MOLECULE, "RNA")

ARCHITECTURE = "table"
ARCHITECTURES = (ARCHITECTURE, "mus4mcpred", "multiscale", "deep5hmc")
FOLDS, FEWEST_FOLDS = 5, 2
SEED, LARGEST_SEED = 0, 2**31


def check_choice(option: str, value: object, choices: Sequence[str]) -> None:
    """`option` is spelt as on the command line, without its dashes."""
    if value not in choices:
        raise UsageError(f"--{option} must be {', '.join(choices[:-1])} or {choices[-1]}, not {value!r}")


def check_at_least(option: str, value: float, least: float) -> None:
    if not value >= least:
        raise UsageError(f"--{option} must be at least {least}, not {value}")
