"""What a method implements, and the life of its state: `start`, `step` and `apply_knobs`.

A method is a subclass of `Learner` (`base.py`), which makes a scikit-learn estimator of this class.
It declares its `info` and its knobs, and implements the first three methods below. All others have
defaults that suit a plain dictionary.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.validation import check_non_negative

from bipviewer.core.arrays import (
    Array,
    likely_shape,
    random_features,
    sample_rows,
    scale_of,
    squared_lengths,
    unit_rows,
)
from bipviewer.core.atoms import Layout
from bipviewer.core.cores import sharing
from bipviewer.core.errors import DivergenceError, InputError
from bipviewer.core.knobs import Knob, KnobValue, check_knobs, knobs_of
from bipviewer.core.learners.common_knobs import DATA_SCALE, MAX_STEPS, N_COMPONENTS
from bipviewer.core.learners.state import learned
from bipviewer.core.learners.weights import HasWeights
from bipviewer.core.method_info import MethodInfo
from bipviewer.core.predictor import Network, thresholded_projections
from bipviewer.core.spaces import Shape
from bipviewer.core.training import Curve, TrainingData, TrainingStatus

_ROWS_FOR_HEALTH = 2000


@dataclass(kw_only=True, eq=False, repr=False)
class Method(HasWeights):
    """Learns features B, M×D, in short steps, so that samples X are near CB for codes C.

    All that it learns lives in attributes that end in an underscore, and all its chance comes from
    `rng_`. `Learner` describes the parameters and the attributes.
    """

    info: ClassVar[MethodInfo] = MethodInfo()
    # A plugin may set these three in place of a whole `info`.
    title: ClassVar[str] = ""
    summary: ClassVar[str] = ""
    formula: ClassVar[str] = ""
    revision: ClassVar[int] = 1  # raise it whenever the same seed comes to give other features
    plugin: ClassVar[str] = ""  # the file or package that a user's method was loaded from
    # Features are filters that slide over a sample, which has M codes at each of its pixels.
    is_convolutional: ClassVar[bool] = False

    n_components: int = N_COMPONENTS.field(150)
    max_steps: int = MAX_STEPS.field(500)
    data_scale: float = DATA_SCALE.field(0.0)
    relative_weights: bool = False
    initial_components: ArrayLike | None = None
    random_state: int | np.random.Generator | np.random.RandomState | None = None
    verbose: bool = False
    n_jobs: int | None = None

    components_: Array = learned(np.float32, 2)
    n_features_in_: int = learned(int)
    scale_: float = learned(float, in_older_files=1.0)
    n_steps_: int = learned(int)
    finished_: bool = learned(bool)

    # What every method implements

    def start_learning(self, data: TrainingData) -> None:
        """Set `components_` and the rest of the method's state."""
        raise NotImplementedError

    def learn_step(self, data: TrainingData) -> None:
        """Learn for a few milliseconds."""
        raise NotImplementedError

    def encode(self, X: Array) -> Array:
        """Return the codes, N×M, of rows that are known to be valid. It must not use `rng_`."""
        raise NotImplementedError

    # What a method overrides where its mathematics differs

    def knobs_moved(self, names: Collection[str], data: TrainingData) -> None:
        """Adapt the state to live knobs that have moved since the last step."""

    def encode_within(self, X: Array, tolerance: float) -> Array:
        """Like `encode`, but a solver may stop early, at one of `solvers/tolerances.py`."""
        return self.encode(X)

    def decode(self, codes: Array) -> Array:
        """Return the samples that `codes` describe."""
        return codes @ self.components_

    def mean_penalty(self, codes: Array) -> float:
        """Return what the objective adds to the squared error for `codes`, for one sample."""
        return 0.0

    def code_cutoff(self) -> float:
        """Return the magnitude above which a code counts as active."""
        return 0.0

    def has_signed_codes(self) -> bool:
        """Return whether a code can be negative, so that a feature also stands for its negative."""
        return self.info.input_domain == "signed"

    def aims_at_reconstruction(self) -> bool:
        """Return whether a high error, or many unused features, mean that it has failed."""
        return True

    def draws_batches(self) -> bool:
        """Return whether steps get their rows from `weighted_batch` or `plain_batch`."""
        return False

    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shapes that learned arrays must have, or refuse a state that can have none."""
        return {"components_": (len(self.components_), self.n_features_in_)}

    # What a method may tell the run and the window

    def training_status(self) -> TrainingStatus:
        """Return how far it is, if it follows a plan of its own, and what it sees amiss."""
        return TrainingStatus()

    def feature_layout(self) -> Layout:
        """Return how the features stand to each other and to a sample, for views and exports."""
        return Layout()

    def curve(self) -> Curve | None:
        """Return a curve that is particular to the method, for the window to show."""
        return None

    def misclassified(self, X: Array, labels: Array) -> float | None:
        """Return the share of the rows that get a wrong class, if the method classifies."""
        return None

    @classmethod
    def formula_for(cls, knobs: Mapping[str, KnobValue], state: Mapping[str, Array]) -> str:
        """Return `formula`, with the optional terms that these knobs and this state turn on."""
        return cls.formula

    def feed_forward(self) -> Network | None:
        """Return a quick stand-in for the codes, where those take a solver."""
        if not self.info.has_optimal_codes or self.info.ignores_offsets:
            return None
        sparsity = self._knobs_in_force().get("sparsity", 0.0)
        return thresholded_projections(self.components_, sparsity, self.has_signed_codes())

    def outputs(self, codes: Array) -> Array:
        """Return what `transform` makes of `codes`. Most methods give them as they are."""
        return codes

    # What differs only where a feature is smaller than a sample, as a filter is

    def measure_scale(self, data: TrainingData) -> float:
        """Return the standard deviation of the centred training rows."""
        return scale_of(data.train)

    def health_sample(self, data: TrainingData) -> tuple[Self, Array]:
        """Return the rows that health is judged on, with the learner that codes them."""
        # Always the same rows, but drawn at random: every k-th one could be all of one class.
        return self, sample_rows(data.train, _ROWS_FOR_HEALTH, np.random.default_rng(0))

    # What a method can use

    @property
    def sample_shape(self) -> Shape:
        """A row's height, width and channels. A run knows them; `fit` has to guess."""
        return getattr(self, "_sample_shape", None) or likely_shape(self.n_features_in_)

    @property
    def feature_shape(self) -> Shape:
        """A feature's height, width and channels."""
        return self.feature_layout().feature_shape(self.sample_shape)

    @property
    def n_initial_features(self) -> int:
        """How many `initial_components` were given."""
        return 0 if self.initial_components is None else len(np.asarray(self.initial_components))

    def first_features(self, n_dimensions: int) -> Array:
        """Return `n_components` unit rows: `initial_components` first, then random ones."""
        features = random_features(self.n_components, n_dimensions, self.rng_)
        if self.initial_components is not None:
            given = check_array(self.initial_components, dtype=np.float32)[: self.n_components]
            if given.shape[1] != n_dimensions:
                others = "filters" if self.is_convolutional else "samples"
                raise InputError(
                    f"The starting features have {given.shape[1]} entries each, "
                    f"but the {others} have {n_dimensions}."
                )
            features[: len(given)] = unit_rows(given)
        return features

    def objective(self, X: Array, codes: Array) -> float:
        """Return the mean over samples of the squared error plus the penalty on the codes."""
        error = squared_lengths(X - self.decode(codes)).mean(dtype=np.float64)
        return float(error + self.mean_penalty(codes))

    # The life of its state

    def start(self, data: TrainingData) -> None:
        """Forget all that was learned, and get ready to step on `data`."""
        check_knobs(type(self), self.knob_values())
        self._check_domain(data.train)
        for name in self._learned():
            delattr(self, name)
        self.rng_ = np.random.default_rng(self.random_state)
        self.n_features_in_ = data.train.shape[1]
        self._sample_shape = data.shape
        self.scale_ = float(self.data_scale or data.scale or self.measure_scale(data))
        self.n_steps_ = 0
        self.finished_ = False
        with sharing(self.n_jobs):
            self.start_learning(data)
        self.components_ = self.components_.astype(np.float32, copy=False)
        # Set last: whoever finds this attribute knows that the start succeeded.
        self.applied_knobs_: dict[str, Any] = self._knobs_in_force()

    def step(self, data: TrainingData) -> None:
        """Take one short step. Raises `DivergenceError` if the features stop being finite."""
        width = data.train.shape[1]
        if width != self.n_features_in_:
            raise InputError(f"Expected samples of {self.n_features_in_} values, not {width}.")
        self._sample_shape = data.shape
        with sharing(self.n_jobs):
            self.apply_knobs(data)
            if self.finished_:
                return
            with np.errstate(over="ignore", invalid="ignore"):
                self.learn_step(data)
        self.components_ = self.components_.astype(np.float32, copy=False)
        self.n_steps_ += 1
        if not np.isfinite(self.components_).all():
            raise DivergenceError(
                f"{self.title} diverged at step {self.n_steps_}: its features overflowed. "
                "Lower any learning rate."
            )

    def apply_knobs(self, data: TrainingData) -> None:
        """Act on the knobs that `set_params` has moved. Every step begins with this."""
        knobs = knobs_of(type(self))
        if {name: getattr(self, name) for name in knobs} == self.applied_knobs_:
            return
        values = self._knobs_in_force()
        # A learner that an earlier release pickled lacks the newer knobs, and had their defaults.
        applied = {name: knob.default for name, knob in knobs.items()} | self.applied_knobs_
        moved = {name for name in values if values[name] != applied[name]}
        if moved <= {"max_steps"}:
            self.applied_knobs_ = values
        elif all(knobs[name].live for name in moved):
            self.finished_ = False
            self.knobs_moved(moved, data)
            self.applied_knobs_ = values
        else:
            self.start(data)

    def _knobs_in_force(self) -> dict[str, Any]:
        """Return the checked knobs, with the weights in the data's units."""
        values = check_knobs(type(self), self.knob_values())
        for name, knob in knobs_of(type(self)).items():
            if knob.units:
                values[name] = knob.kind(getattr(self, name))
        return values

    def _default_of(self, knob: Knob) -> Any:
        if knob.name == "n_components" and np.ndim(self.initial_components) == 2:  # type: ignore[arg-type]
            return self.n_initial_features
        return super()._default_of(knob)

    def _check_domain(self, X: Array) -> None:
        if self.info.input_domain == "non-negative":
            check_non_negative(X, type(self).__name__)

    def _learned(self) -> dict[str, Any]:
        # The names of a table's columns belong to scikit-learn's validation of the input.
        names = (name for name in vars(self) if name.endswith("_") and name != "feature_names_in_")
        return {name: getattr(self, name) for name in names}
