"""What earlier releases stored, rewritten as today's: sessions' manifests, and sweeps' tables.

Sessions' absolute paths need no change: `whereabouts_of` takes those too.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.measures import ErrorBasis, count_entries
from bipviewer.core.spaces import described_space

Record = dict[str, Any]

# Formats 1 and 2 count these methods at this share of the cut-off, as the report does.
_RBMS, _RBM_SCALE = ("rbm", "srbm"), 0.1


def migrate(manifest: Record, archive: Mapping[str, Array]) -> None:
    """Bring a manifest up to date, in place."""
    if manifest["format_version"] >= 3:
        return
    bases = {}
    for index, run in enumerate(manifest["runs"]):
        _migrate_run(run, archive, f"run{index}/")
        bases[run["data"]["fingerprint"]] = error_basis_of(run["data"]["preprocessing"])
    for curve in manifest.get("curves", ()):
        method, basis = curve["basis"]["method"], bases.get(curve["basis"]["fingerprint"], "energy")
        for outcome in curve["outcomes"]:
            _migrate_measures(outcome["measures"], method, basis)


def migrate_counts(figures: Record, common: Record, method: str) -> Record:
    """Return a row of an earlier sweep's table, in which an RBM's counts were the report's.

    `common` has the columns `common_feature_bits` and so on, without that prefix.
    """
    if method not in _RBMS:
        return figures
    return figures | common | {f"report_{name}": figures[name] for name in common}


def error_basis_of(preprocessing: str) -> ErrorBasis:
    """Return what errors were a share of before format 3: the energy.

    That is the variance too, where the samples' mean was removed.
    """
    return "variance" if "whitened" in preprocessing or "removed" in preprocessing else "energy"


def _migrate_run(run: Record, archive: Mapping[str, Array], prefix: str) -> None:
    run["data"]["space"] = _space_record(run["data"], is_layer=bool(run.get("below")))
    run["layout"] = _layout_record(run["knobs"], archive, f"{prefix}state/")
    every = [run["measures"], *(reading["measures"] for reading in run["history"])]
    for measures in every:
        _migrate_measures(measures, run["method"], error_basis_of(run["data"]["preprocessing"]))
        if measures and measures["count"]["entries"] is None:
            _count_again(measures, archive[f"{prefix}state/components"])
    if run.get("below"):
        run["below"]["avoids_seen_pixels"] = False
        _migrate_run(run["below"]["run"], archive, f"{prefix}below/")


def _space_record(data: Record, is_layer: bool) -> Record:
    """Return the space that formats 1 and 2 implied by the fields that they filled in."""
    if is_layer:
        names = "y", "x", "feature"
        axes = [{"name": n, "size": size} for n, size in zip(names, data["shape"], strict=True)]
        return {"kind": "codes", "axes": axes}
    space = described_space(
        data["shape"], data.get("positions", ()), data.get("axis", ""), data.get("vocabulary", ())
    )
    return {"kind": space.kind, **dataclasses.asdict(space)}


def _layout_record(knobs: Record, archive: Mapping[str, Array], prefix: str) -> Record:
    """Return the layout that formats 1 and 2 implied by the names of a learner's arrays."""
    if f"{prefix}filter_shape" in archive:
        return {
            "kind": "filters",
            "shape": archive[f"{prefix}filter_shape"].tolist(),
            "sample_shape": archive[f"{prefix}row_shape"].tolist(),
        }
    if f"{prefix}map_shape" in archive:
        sides = archive[f"{prefix}map_shape"].tolist()
        return {"kind": "map", "sides": sides, "pooled": knobs.get("pooled", False)}
    return {"kind": "plain"}


def _migrate_measures(measures: Record | None, method: str, basis: ErrorBasis) -> None:
    if measures is None:
        return
    count = {name: measures.pop(name) for name in ("cutoff", "entries", "entries_in_use")}
    measures |= {"count": count, "error_basis": basis}
    if (scale := measures.get("cutoff_scale", _RBM_SCALE if method in _RBMS else 1)) != 1:
        measures["report_count"] = count
        measures["count"] = {
            "cutoff": count["cutoff"] / scale,
            "entries": measures.get("common_entries"),
            "entries_in_use": measures.get("common_entries_in_use"),
        }


def _count_again(measures: Record, features: Array) -> None:
    """Count an RBM of format 1 at the one cut-off, if its figures are of the saved features."""
    stored, everyone = measures["report_count"], np.ones(len(features), bool)
    recounted = count_entries(features, everyone, stored["cutoff"]).entries or ()
    # Figures that lag are of other features. Rounding moves an entry or two at most.
    if np.allclose(recounted, stored["entries"], rtol=0, atol=2):
        count = measures["count"]
        count["entries"] = count_entries(features, everyone, count["cutoff"]).entries
        if stored["entries_in_use"] == stored["entries"]:  # or only the data could tell which
            count["entries_in_use"] = count["entries"]
