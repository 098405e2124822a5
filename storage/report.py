"""What a run found beyond the estimate: how methods ranked, what an update did, and whether a job drifted."""

from dataclasses import dataclass, field
from typing import Any

Document = dict[str, Any]
"""A JSON object, as it is printed or stored."""


@dataclass(frozen=True)
class Updated:
    """What an update did."""

    new_files: int = 0
    recount: str | None = None
    """Why every file was counted again, if that was so."""
    expired: int = 0
    """The files that were newly found gone, and whose rows were kept."""

    def document(self) -> Document:
        expired = {"expired": self.expired} if self.expired else {}
        return {"new_files": self.new_files, "recount": self.recount, **expired}


@dataclass(frozen=True)
class DriftVerdict:
    """How a job's result compared with its baseline."""

    baseline: str | None = None
    """What the rows were compared with, if there was anything."""
    reasons: tuple[str, ...] = ()
    """The limits that were passed, in words."""
    comparison: Document = field(default_factory=dict)

    def document(self) -> Document:
        return {
            "baseline": self.baseline,
            "failed": bool(self.reasons),
            "reasons": list(self.reasons),
            **self.comparison,
        }


@dataclass(frozen=True)
class Report:
    """The findings of one run. A part that does not apply is empty or `None`."""

    scores: dict[str, float] = field(default_factory=dict)
    """Each method's score on held-out rows, the winner first."""
    distances: dict[str, dict[str, float]] = field(default_factory=dict)
    """The L1 distance between each two methods."""
    evaluation: dict[str, Document] = field(default_factory=dict)
    """The summary of each method's evaluation."""
    drift: DriftVerdict | None = None
    update: Updated | None = None
    day: str | None = None
    """The day that a job ran for."""
    merged: int = 0
    """The number of results that were merged."""

    def findings(self) -> Document:
        """The report as the store's attribute `findings` has it."""
        found = vars(self) | {
            "drift": self.drift and self.drift.document(),
            "update": self.update and self.update.document(),
        }
        return {name: value for name, value in found.items() if value}

    @classmethod
    def of(cls, findings: Document) -> "Report":
        """The report that a store's attribute `findings` describes."""
        own = {name: value for name, value in findings.items() if name in cls.__dataclass_fields__}
        if drift := dict(findings.get("drift", {})):
            del drift["failed"]
            own["drift"] = DriftVerdict(drift.pop("baseline"), tuple(drift.pop("reasons")), drift)
        if "update" in findings:
            own["update"] = Updated(**findings["update"])
        return cls(**own)
