"""Figure 2 of Chen et al. 2010: the features of six methods."""

from bipviewer.experiments import protocol
from bipviewer.experiments.protocol import BIP, BOOSTED, PCA, RBM, SC, SPARSE_RBM
from bipviewer.experiments.report import Grids, Report, Request, Table
from bipviewer.experiments.trials import run_plan, trials_of

# In the order of the report's panels, each with what the report says of it.
_PUBLISHED = {
    SC: "edges",
    BOOSTED: "sparse, with frequencies that rise block by block",
    RBM: "dense",
    BIP: "extremely localized and selective to orientation",
    PCA: "dense, with rising frequencies",
    SPARSE_RBM: "sparser than the Gaussian RBM, far less sparse than sparse coding",
}


def run(request: Request) -> Report:
    """Train each method once, and show its features."""
    models, n_patches = protocol.models(request.quick), protocol.training_patches(request.quick)
    size, boosted_size = (64, 60) if request.quick else (150, protocol.BOOSTED_SIZE)
    plan = {}
    for label in _PUBLISHED:
        model = models[label].having(n_components=boosted_size if label == BOOSTED else size)
        plan[label] = trials_of(request, model, n_patches, splits=1, keep_learner=True)
    found = run_plan(request, plan)
    shown = [label for label in plan if label in found]
    grids = {
        f"({letter}) {label}": found.learners(label)[0].components_
        for letter, label in zip("abcdef", plan, strict=True)
        if label in shown
    }
    rows = [
        {"Method": label} | protocol.summary(found[label]) | {"Published": _PUBLISHED[label]}
        for label in shown
    ]
    assert found.data.shape
    return Report(
        settings=found.settings() | {"M": f"{size}; boosting {boosted_size}", "N": n_patches},
        exhibits=[
            Grids("features", "Learned features. Mid-grey is zero.", grids, found.data.shape),
            Table("summary", "What these features cost and achieve on test patches.", rows),
        ],
        notes=[*found.notes(), *protocol.DEPARTURES],
    )
