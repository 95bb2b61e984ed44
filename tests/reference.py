"""Slow, obvious versions of what mus4mc does, and small test files."""

import gzip
import random
from pathlib import Path

import numpy as np
import onnxruntime

COMPLEMENT = str.maketrans("ACGT", "TGCA")
CODE = bytes.maketrans(b"AGCT", bytes(range(4)))


def random_sequence(length, seed=0):
    return "".join(random.Random(seed).choices("ACGT", k=length))


def write_fasta(path, contigs, width=60):
    lines = []
    for name, sequence in contigs.items():
        lines += [f">{name}", *(sequence[at : at + width] for at in range(0, len(sequence), width))]
    Path(path).write_text("\n".join(lines) + "\n")
    return Path(path)


def read_text(path):
    return gzip.decompress(Path(path).read_bytes()).decode() if str(path).endswith(".gz") else Path(path).read_text()


def read_fasta(path):
    records = [record.split("\n") for record in read_text(path).split(">")[1:]]
    return {(*lines[0].split(), "unnamed")[0]: "".join(lines[1:]) for lines in records}


def read_rows(path):
    return [line.split("\t") for line in read_text(path).splitlines()]


def naive_sites(sequence):
    """Yield (position, strand, window), one base at a time."""
    upper = sequence.upper().replace("U", "T")
    for position in range(20, len(upper) - 20):
        if upper[position] in "CG":
            window = upper[position - 20 : position + 21]
            if not window.strip("ACGT"):
                yield (
                    (position, "+", window)
                    if window[20] == "C"
                    else (position, "-", window.translate(COMPLEMENT)[::-1])
                )


def as_codes(windows):
    return np.frombuffer("".join(windows).encode().translate(CODE), np.uint8).reshape(-1, 41)


def onnx_scores(model, windows):
    session = onnxruntime.InferenceSession(model.content, providers=["CPUExecutionProvider"])
    codes, output = as_codes(windows), [session.get_outputs()[0].name]
    parts = [session.run(output, {"codes": codes[at : at + 2048]})[0] for at in range(0, len(codes), 2048)]
    return np.concatenate([np.empty(0), *parts])


def assert_matches_reference(bed, contigs, model, keep=lambda name, position, strand, window: True):
    expected = [(name, *site) for name, text in contigs.items() for site in naive_sites(text) if keep(name, *site)]
    rows = read_rows(bed)
    assert [(r[0], int(r[1]), int(r[2]), r[5]) for r in rows] == [(n, p, p + 1, s) for n, p, s, _ in expected]
    assert all(row[3] == f"{int(row[4]) / 1000:.3f}" for row in rows)
    scores = onnx_scores(model, [site[3] for site in expected])
    np.testing.assert_allclose([float(row[3]) for row in rows], scores, rtol=0, atol=0.00055)
    return rows
