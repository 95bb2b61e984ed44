"""What `train` and `evaluate` return. This module loads without the `train` extra."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mus4mc.model.loading import Model

NAMES = {
    "sensitivity": "Sn",
    "specificity": "Sp",
    "accuracy": "Acc",
    "mcc": "MCC",
    "f1": "F1",
    "auroc": "AUROC",
    "average_precision": "AP",
}
FULL_NAMES = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "accuracy": "accuracy",
    "mcc": "Matthews correlation coefficient",
    "f1": "harmonic mean of precision and recall",
    "auroc": "area under the ROC curve",
    "average_precision": "average precision",
}


@dataclass(frozen=True)
class CallFigures:
    """Precision and F1 hold at the real prevalence, and are None where that is not known."""

    recall: float
    false_positive_rate: float
    precision: float | None
    f1: float | None

    def __str__(self) -> str:
        if self.precision is None:
            return f"recall {self.recall:.3f}  false positive rate {self.false_positive_rate:.4f}"
        return f"precision {self.precision:.3f}  recall {self.recall:.3f}  F1 {self.f1:.3f}"


def _rounded(value: Any) -> Any:
    """Keep four significant digits of each number in nested dictionaries."""
    if isinstance(value, dict):
        return {name: _rounded(item) for name, item in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value


@dataclass(frozen=True)
class Evaluation:
    method: str
    positives: int
    negatives: int
    balanced: bool  # are the classes weighed equally in `figures`?
    figures: dict[str, float]
    intervals: dict[str, list[float]]  # 95%
    recall_at_1_percent_fpr: float
    prevalence: float | None = None  # the share of real cytosines that are positives, where it is known
    threshold: float | None = None  # the model's default
    default_calls: CallFigures | None = None
    motifs: list[str] | None = None  # such as "CTAG:1"
    motif_matching: CallFigures | None = None  # of calling every site of those motifs

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, with the items of `figures` among them."""
        fields = asdict(self)
        return {name: round(value, 4) for name, value in fields.pop("figures").items()} | _rounded(fields)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1)

    def _calls_as_text(self) -> list[str]:
        if self.default_calls is None:
            return []
        lines = [
            f"At the real prevalence, 1 cytosine in {1 / self.prevalence:,.0f}:"
            if self.prevalence
            else "These data do not give the real prevalence, on which precision depends:",
            f"  default calls   {self.default_calls}  (at {self.threshold:.3f} or above)",
        ]
        if self.motif_matching and self.motifs:
            lines.append(f"  motif matching  {self.motif_matching}  ({', '.join(self.motifs)})")
        elif self.motifs is not None:
            lines.append("  motif matching  the calls show no motif")
        return lines

    def __str__(self) -> str:
        lines = [f"{self.method}: {self.positives:,} positives and {self.negatives:,} negatives"]
        lines += self._calls_as_text()
        lines.append(f"At 1% false positives, {self.recall_at_1_percent_fpr:.1%} of the positives are found.")
        lines.append(f"At a probability of 0.5{', with the classes weighed equally' if self.balanced else ''}:")
        for name, short in NAMES.items():
            low, high = self.intervals[name]
            lines.append(f"{short:6} {self.figures[name]:.4f}  (95%: {low:.4f} to {high:.4f})  {FULL_NAMES[name]}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Trained:
    model: Model
    evaluation: Evaluation
    report: Path | None

    def __str__(self) -> str:
        card = self.model.card
        lines = [str(self.evaluation), f"model  {self.model.path}  ({card.modification} in {card.molecule})"]
        if self.report:
            lines.append(f"report {self.report}")
        return "\n".join(lines)
