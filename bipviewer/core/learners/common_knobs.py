"""Knobs that several methods share. Knobs of one name mean one thing, and can be linked."""

from bipviewer.core.knobs import Knob

MAX_COMPONENTS = 4096

N_COMPONENTS = Knob(
    "Features",
    "How many features to learn. Raising it adds new ones; lowering it drops the least used.",
    symbol="M",
    valid=(1, MAX_COMPONENTS),
    slider=(1, 400),
    flag="-M",
)
SPARSITY = Knob(
    "Sparsity",
    "The price of using a feature. Higher values describe each patch with fewer features, "
    "and less exactly.",
    symbol="λ",
    valid=(0, 1e36),
    slider=(0.1, 20),
    units=1,
    log=True,
    flag="--lambda",
)
OVERLAP = Knob(
    "Overlap",
    "The price of features sharing pixels. Higher values shrink them to local strokes, then to "
    "dots. It acts more strongly the more features there are for each pixel.",
    symbol="α",
    slider=(1e-3, 1),
    units=2,
    log=True,
    zero=True,
    flag="--alpha",
)
BATCH_SIZE = Knob(
    "Batch size",
    "How many patches each update sees. Larger batches are steadier and slower.",
    valid=(1, 16_384),
    slider=(16, 1024),
    log=True,
    advanced=True,
)
MAX_STEPS = Knob(
    "Steps",
    "The most steps that `fit` or `Run.train` takes.",
    valid=(0, 1e9),
    shown=False,
)
