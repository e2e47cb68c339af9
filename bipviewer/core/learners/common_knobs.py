"""Knobs that several methods share. Knobs of one name mean one thing, and can be linked."""

from dataclasses import replace

from bipviewer.core.knobs import Knob, KnobValue

MAX_COMPONENTS = 4096

N_COMPONENTS = Knob(
    "Features",
    "How many features to learn. Raising it adds new ones; lowering it drops the least used.",
    symbol="M",
    valid=(1, MAX_COMPONENTS),
    slider=(1, 400),
    optional=True,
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
PREDICTOR_WEIGHT = Knob(
    "Predictor",
    "Above 0, a one-layer network learns to guess the codes, and the codes are drawn towards "
    "its guess. Higher values make them easier to guess, and less sparse.",
    symbol="β",
    valid=(0, 100),
    slider=(0.01, 1),
    log=True,
    zero=True,
    flag="--beta",
)
ENCODER = Knob(
    "Codes",
    "Solve for the best codes, or take the predictor's guess, which is far quicker and is "
    "not sparse. At β = 0 the predictor learns without acting on the features. OMP picks a few "
    "features greedily, and threshold shrinks the projections. Learning always solves.",
    choices=("exact", "feed-forward", "omp", "threshold"),
)
N_ACTIVE = Knob(
    "OMP's features",
    "How many features describe each sample, where the codes are OMP's.",
    valid=(1, MAX_COMPONENTS),
    slider=(1, 64),
    log=True,
    advanced=True,
)
FEATURE_L1 = Knob(
    "Feature L1",
    "A plain price on the size of every feature entry. Unlike α, it ignores what the other "
    "features cover.",
    symbol="γ",
    units=2,
    slider=(0.01, 30),
    log=True,
    zero=True,
    advanced=True,
)
POSITIVE_CODES = Knob(
    "Positive codes", "Features may only be added, never subtracted.", advanced=True
)
POSITIVE_FEATURES = Knob(
    "Positive features", "No entry of a feature may be negative.", advanced=True
)
BATCH_SIZE = Knob(
    "Batch size",
    "How many patches each update sees. Larger batches are steadier and slower.",
    valid=(1, 16_384),
    slider=(16, 1024),
    log=True,
    advanced=True,
)
DATA_SCALE = Knob(
    "Scale of the data",
    "The standard deviation that the weights follow. At 0 it is measured on the training data.",
    valid=(0, 1e39),
    live=False,
    shown=False,
)
# The knobs whose defaults let the data decide, each with the value that leaves the data as it is.
DATA_KNOBS: dict[str, KnobValue] = {"data_scale": 1.0, "fit_offset": "off"}
MAX_STEPS = Knob(
    "Steps",
    "The most steps that `fit` or `Run.train` takes.",
    valid=(0, 1e9),
    shown=False,
)


# Without the prior the codes are not unique, so λ cannot be zero.
KL_SPARSITY = replace(SPARSITY, valid=(1e-30, 1e30), slider=(0.02, 20))
PRIOR_MEAN = Knob(
    "Prior mean",
    "The size that a code has when the input says nothing about it. Lower values give sparser "
    "codes, like L1's; higher values give smoother, denser ones.",
    symbol="p",
    valid=(1e-30, 1e30),
    units=1,
    slider=(1e-4, 1),
    log=True,
)
SIGNED = Knob(
    "Signed codes",
    "Let each feature be added or subtracted. Otherwise codes are positive.",
    advanced=True,
)
TUNING_RATE = Knob(
    "Tuning rate",
    "How far a step of fine-tuning may move a feature, as a share of its length.",
    valid=(0, 1),
    slider=(1e-3, 0.3),
    log=True,
    advanced=True,
)
