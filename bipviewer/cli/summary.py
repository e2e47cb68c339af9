"""A run's figures for a person to read."""

from bipviewer.runs.snapshot import Snapshot, caption


def summary(run: Snapshot) -> str:
    """Return a few lines on a run that has been measured."""
    assert run.measures is not None
    measures = run.measures
    title = ", ".join(filter(None, (run.name, caption(run.method, run.knobs))))
    lines = {
        "features": f"{len(run.components):,}"
        + (f" ({run.curve.note})" if run.curve and run.curve.note else ""),
        "steps": f"{run.step:,}" + " (settled)" * (run.status == "settled"),
        "test error": f"{measures.relative_error:.1%}",
        "objective": f"{measures.objective:.5g}",
        "feature bits": f"{measures.feature_bits:,} (entries above {measures.cutoff:.2g})",
        "active codes": f"{measures.active_codes:.1f} a sample",
        "total bits": f"{measures.total_bits:,}",
    }
    heading = f"{title} on {run.data.name} ({run.data.preprocessing})"
    return "\n".join([heading, *(f"  {name:<14}{value}" for name, value in lines.items())])
