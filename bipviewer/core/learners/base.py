"""The contract that every method keeps: a scikit-learn estimator that can take one short step."""

import inspect
import math
import warnings
from collections.abc import Collection, Mapping
from dataclasses import Field, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from bipviewer.core import health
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
from bipviewer.core.cores import encoded_in_parts, sharing
from bipviewer.core.errors import DivergenceError, InputError, Problem, warn_of
from bipviewer.core.health import SETTLING_STEPS
from bipviewer.core.knobs import Knob, KnobValue, check_knobs, knobs_of
from bipviewer.core.learners.common_knobs import DATA_SCALE, MAX_STEPS, N_COMPONENTS
from bipviewer.core.learners.state import as_arrays, as_attributes, learned, misfits
from bipviewer.core.learners.weights import HasWeights
from bipviewer.core.measures import row_length
from bipviewer.core.method_info import MethodInfo
from bipviewer.core.predictor import Network, thresholded_projections
from bipviewer.core.progress import Progress, ignore_progress, part_of, reporting
from bipviewer.core.training import Curve, Epoch, Stream, TrainingData, take_steps

# `partial_fit` looks at the learner's health after this many steps, again and again.
_STEPS_BETWEEN_DIAGNOSES = 100
_PROBED_ROWS = 2000
_MOST_HELD_OUT = 1000
# A few samples without a code are nothing strange.
_FEWEST_ROWS_TO_JUDGE = 20
# On fewer new rows, a learner that had finished would forget more than it learns.
_FEWEST_ROWS_TO_WAKE = 100
# A new scale acts as an edit of the weights, so a stream's first rows must move it by this share.
_LEAST_RESCALING = 0.05


def _complete(cls: Any) -> None:
    """Make a user's class a dataclass, so that a plugin needs no decorator."""
    kinds = inspect.get_annotations(cls)
    fields = {name: each for name, each in vars(cls).items() if isinstance(each, Field)}
    bare = {name for name in kinds if isinstance(vars(cls).get(name), Knob)}
    for name in bare | fields.keys() - kinds.keys():
        raise InputError(f"Declare the knob as `{name}: float = Knob(…).field(default)`.")
    for name, field in fields.items():
        if kinds[name] in (float, "float") and "knob" in field.metadata:  # its default may be 1
            knob = field.metadata["knob"]
            fields[name] = knob.field(float(knob.default))
            setattr(cls, name, fields[name])
    if fields:
        dataclass(cls, kw_only=True, eq=False, repr=False)
    # Its author may have written the decorator too, which looks for the fields here.
    for name, field in fields.items():
        setattr(cls, name, field)


@dataclass(kw_only=True, eq=False, repr=False)
class Learner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, HasWeights):
    """Learns features B, M×D, so that samples X, N×D, are near CB for codes C, N×M.

    A method implements `start_learning`, `learn_step` and `encode`. All that it learns lives in
    attributes that end in an underscore and hold arrays, numbers or text, so it can be resumed.

    Parameters
    ----------
    initial_components : array of shape (M, D), optional
        Features to start from, in place of random ones. Without `n_components`, M is their number.
    relative_weights : bool, default False
        Whether to read every weight as for unit variance even if λ or σ is given, as a `Run` does.
    random_state : int, Generator, RandomState or None
        The seed of `rng_`, the only source of chance.
    verbose : bool, default False
        Whether `fit` shows a progress bar.
    n_jobs : int, optional
        The threads that share large steps and transforms; -1 is one for each core. By default
        as many as BLAS may use. The results do not depend on it.

    Attributes
    ----------
    components_ : float32 array of shape (M, D)
    scale_ : float
        The standard deviation of the centred training data, which the weights follow.
    n_steps_ : int
    finished_ : bool
        Whether further steps would change nothing. Moving a knob clears it.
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

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        is_plugin = not cls.__module__.startswith("bipviewer.")
        if is_plugin and not cls.title:
            cls.title = cls.__name__
        if "info" in vars(cls):
            cls.title, cls.summary, cls.formula = cls.info.title, cls.info.summary, cls.info.formula
        else:
            cls.info = replace(
                cls.info, title=cls.title, summary=cls.summary, formula=cls.formula, colour=None
            )
        if is_plugin:
            _complete(cls)

    @classmethod
    def formula_for(cls, knobs: Mapping[str, KnobValue], state: Mapping[str, Array]) -> str:
        """Return `formula`, with the optional terms that these knobs and this state turn on."""
        return cls.formula

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """A row's height, width and channels. A run knows them; `fit` has to guess."""
        return getattr(self, "_sample_shape", None) or likely_shape(self.n_features_in_)

    @property
    def feature_shape(self) -> tuple[int, ...]:
        """A feature's height, width and channels."""
        return self.sample_shape

    def feature_layout(self) -> Layout:
        """Return how the features stand to each other and to a sample, for views and exports."""
        return Layout()

    def start_learning(self, data: TrainingData) -> None:
        """Set `components_` and the rest of the method's state."""
        raise NotImplementedError

    def learn_step(self, data: TrainingData) -> None:
        """Learn for a few milliseconds."""
        raise NotImplementedError

    def knobs_moved(self, names: Collection[str], data: TrainingData) -> None:
        """Adapt the state to live knobs that have moved since the last step."""

    def _take_new_rows(self, rows: Array, data: TrainingData) -> None:
        """Get ready to step on `data`, which holds `rows` that `partial_fit` has not seen."""
        if not self.finished_:
            return
        if len(data.train) < _FEWEST_ROWS_TO_WAKE:
            finding = "It had finished, and has not learned from these few rows yet."
            advice = f"It will once `partial_fit` has been given {_FEWEST_ROWS_TO_WAKE} in all."
            warn_of([Problem("too-few-rows", finding, advice)], type(self).__name__, 3)
            return
        self.finished_ = False
        self.knobs_moved({"rows"}, data)  # they unsettle it as an edit does

    def encode(self, X: Array) -> Array:
        """Return the codes of rows that are known to be valid. It must not use `rng_`."""
        raise NotImplementedError

    def encode_quickly(self, X: Array) -> Array:
        """Return codes that are exact enough to measure, where that is quicker than `encode`."""
        return self.encode(X)

    def encode_closely(self, X: Array) -> Array:
        """Return codes good enough to judge `encode_quickly` by, without any warning."""
        return self.encode(X)

    def feed_forward(self) -> Network | None:
        """Return a quick stand-in for the codes, where those take a solver."""
        if not self.info.has_optimal_codes or self.info.ignores_offsets:
            return None
        sparsity = getattr(self, "sparsity", 0.0)
        return thresholded_projections(self.components_, sparsity, self.has_signed_codes())

    def outputs(self, codes: Array) -> Array:
        """Return what `transform` makes of `codes`. Most methods give them as they are."""
        return codes

    def decode(self, codes: Array) -> Array:
        """Return the samples that `codes` describe."""
        return codes @ self.components_

    def objective(self, X: Array, codes: Array) -> float:
        """Return the mean over samples of the squared error plus the penalty on the codes."""
        error = squared_lengths(X - self.decode(codes)).mean(dtype=np.float64)
        return float(error + self._code_penalty(codes))

    def _code_penalty(self, codes: Array) -> float:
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

    def settles_on_plateau(self) -> bool:
        """Return whether a run may go idle once validation stops moving, or must wait for
        `finished_` because the method follows a plan of its own."""
        return True

    def curve(self) -> Curve | None:
        """Return a curve that is particular to the method, for the window to show."""
        return None

    def misclassified(self, X: Array, labels: Array) -> float | None:
        """Return the share of the rows that get a wrong class, if the method classifies."""
        return None

    def share_done(self) -> float | None:
        """Return how far the method is on its way to `finished_`, from 0 to 1, if it can tell."""
        return None

    def draws_batches(self) -> bool:
        """Return whether steps get their rows from `weighted_batch` or `plain_batch`."""
        return False

    def own_problems(self, data: TrainingData) -> tuple[Problem, ...]:
        """Return what is amiss in a way that its codes do not show."""
        if data.fresh is None or self.draws_batches():
            return ()
        finding = f"It gets no fresh patches, since it learns from a fixed {len(data.train):,}."
        return (Problem("no-fresh-patches", finding, "To give it more, raise N."),)

    def probed(self, data: TrainingData) -> tuple[Self, Array]:
        """Return the rows that health is judged on, with the learner that codes them."""
        # Always the same rows. Every k-th one could be all of one class.
        return self, sample_rows(data.train, _PROBED_ROWS, np.random.default_rng(0))

    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shapes that learned arrays must have, to fit each other."""
        return {"components_": (len(self.components_), self.n_features_in_)}

    def start(self, data: TrainingData) -> None:
        """Forget all that was learned, and get ready to step on `data`."""
        check_knobs(type(self), self.knob_values())
        if self.info.input_domain == "non-negative":
            check_non_negative(data.train, type(self).__name__)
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
        # Last, as the mark of a start that went through.
        self.applied_knobs_: dict[str, Any] = self._knobs_in_force()

    def measure_scale(self, data: TrainingData) -> float:
        """Return the standard deviation of the centred training rows."""
        return scale_of(data.train)

    def _left_out(self, knob: Knob) -> Any:
        if knob.name == "n_components" and np.ndim(self.initial_components) == 2:  # type: ignore[arg-type]
            return len(np.asarray(self.initial_components))
        return super()._left_out(knob)

    def _knobs_in_force(self) -> dict[str, Any]:
        """Return the checked knobs, with the weights in the data's units."""
        values = check_knobs(type(self), self.knob_values())
        for name, knob in knobs_of(type(self)).items():
            if knob.units:
                values[name] = knob.kind(getattr(self, name))
        return values

    def apply_knobs(self, data: TrainingData) -> None:
        """Act on the knobs that `set_params` has moved. Every step begins with this."""
        if self.weight_scale == 1 and self.knob_values() == self.applied_knobs_:
            return
        values = self._knobs_in_force()
        # A learner that an earlier release pickled lacks the newer knobs.
        applied = {name: knob.default for name, knob in knobs_of(type(self)).items()}
        moved = {name for name in values if values[name] != (applied | self.applied_knobs_)[name]}
        if moved <= {"max_steps"}:
            self.applied_knobs_ = values
        elif all(knobs_of(type(self))[name].live for name in moved):
            self.finished_ = False
            self.knobs_moved(moved, data)
            self.applied_knobs_ = values
        else:
            self.start(data)

    def step(self, data: TrainingData) -> None:
        """Take one short step. Raises `DivergenceError` if the features stop being finite."""
        if (width := row_length(self)) != data.train.shape[1]:
            raise InputError(f"Expected samples of {width} values, not {data.train.shape[1]}.")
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

    def train(
        self, data: TrainingData, steps: float = math.inf, progress: Progress = ignore_progress
    ) -> None:
        """Step on from where it is until it has finished, at most `steps` times."""
        with sharing(self.n_jobs):
            take_steps(
                lambda: self.step(data),
                lambda taken: self.finished_,
                steps,
                lambda taken: progress(taken / steps, "Learning features"),
            )

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn from the rows of `X` until finished, for at most `max_steps` steps.

        A `ConvergenceWarning` says if it did not learn, and why.
        """
        given = self._training_data(X, y, reset=True)
        self.start(data := self._holding_out(given))
        self.warn_of_cut_features()
        self._stream = Stream()
        self._stream.is_new(given)
        # A limit that somebody chose is no fault of the fit.
        watched = self.max_steps == knobs_of(type(self))["max_steps"].default
        with reporting(bool(self.verbose)) as progress:
            self.train(data, self.max_steps // 2, part_of(progress, 0, 0.5))
            halfway = health.probed_objective(self, data) if watched and not self.finished_ else 0.0
            self.train(data, self.max_steps - self.n_steps_, part_of(progress, 0.5, 1))
        problems = health.diagnose(self, given) if self.n_steps_ else ()
        if watched and not self.finished_:
            problems += health.unfinished(self, data, halfway)
        warn_of(problems, type(self).__name__)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn from all rows of `X`, with a step for each batch of them.

        A few rows are pooled with those of the calls before. The same rows again get one step,
        and do not wake a learner that has finished, as new rows do.
        """
        first = not hasattr(self, "applied_knobs_")
        given = self._training_data(X, y, reset=first)
        if self.info.input_domain == "non-negative":
            check_non_negative(given.train, type(self).__name__)
        stream = Stream() if first else getattr(self, "_stream", Stream())
        is_new = stream.is_new(given)
        data = self._holding_out(stream.pooled(given, is_new, self.info.enough_rows))
        if first:
            self.start(data)
            self.warn_of_cut_features()
            stream.rows_for_scale(given.train)
        elif is_new:
            if stream.first_rows is not None:
                self._rescale(replace(given, train=stream.rows_for_scale(given.train)))
            with sharing(self.n_jobs):
                self.apply_knobs(data)
                self._take_new_rows(given.train, data)
        self._stream, before = stream, self.n_steps_
        if is_new:
            self._take_epoch(data, data.train[-len(given.train) :])
        else:
            self.step(data)
        taken = range(before + 1, self.n_steps_ + 1)
        if any(step % _STEPS_BETWEEN_DIAGNOSES == SETTLING_STEPS for step in taken):
            warn_of(health.diagnose(self, data), type(self).__name__)
        return self

    def _rescale(self, data: TrainingData) -> None:
        """Measure the scale again, since a stream's first batch may have been a single row."""
        scale = self.data_scale or self.measure_scale(data)
        if not math.isclose(scale, self.scale_, rel_tol=_LEAST_RESCALING):
            self.scale_ = scale

    def _take_epoch(self, data: TrainingData, rows: Array) -> None:
        """Step on `data` until its new `rows` have all been learned from."""
        batch_size = getattr(self, "batch_size", self.info.enough_rows)
        if not self.draws_batches() or len(rows) <= batch_size:
            self.step(data)
            return
        epoch = Epoch(self.rng_.permutation(rows))
        data = replace(data, fresh=epoch)
        for _ in rows:  # a bound, in case a plugin's steps draw nothing
            self._step_through(epoch, data)
            if self.finished_ or epoch.position >= len(rows):
                return

    def _step_through(self, epoch: Epoch, data: TrainingData) -> None:
        self.step(data)

    def transform(self, X: ArrayLike) -> Array:
        """Return the codes, N×M, of the rows of `X`."""
        check_is_fitted(self, "components_")
        check_knobs(type(self), self.knob_values())
        rows = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        if self.info.input_domain == "non-negative":
            check_non_negative(rows, type(self).__name__)
        if self.is_convolutional:  # it goes in parts of its own, and refuses too many codes
            with sharing(self.n_jobs):
                codes = self.encode(rows).astype(rows.dtype, copy=False)
        else:
            shape, width = (len(rows), self._n_features_out), rows.shape[1]
            codes = encoded_in_parts(
                lambda part: self.encode(rows[part]), shape, rows.dtype, width, self.n_jobs
            )
        problem = health.absent_codes(self, rows, codes)
        if problem and len(rows) >= _FEWEST_ROWS_TO_JUDGE:
            warn_of([problem], type(self).__name__, 3)  # scikit-learn wraps this method
        return self.outputs(codes)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the samples, N×D, that the codes `X` describe."""
        check_is_fitted(self, "components_")
        codes = check_array(X, dtype=[np.float64, np.float32])
        if codes.shape[1] != self._n_features_out:
            raise InputError(f"Expected {self._n_features_out} codes a row, not {codes.shape[1]}.")
        with sharing(self.n_jobs):
            return self.decode(codes)

    def score(self, X: ArrayLike, y: ArrayLike | None = None) -> float:
        """Return minus the `objective` on the rows of `X`, so that higher is better."""
        check_is_fitted(self, "components_")
        rows = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        if self.info.input_domain == "non-negative":
            check_non_negative(rows, type(self).__name__)
        with sharing(self.n_jobs):
            return -self.objective(rows, self.encode(rows))

    def get_state(self) -> dict[str, Array]:
        """Return copies of all that was learned, generator included, as named arrays."""
        return as_arrays(self._learned())

    def set_state(self, state: Mapping[str, Array]) -> Self:
        """Restore what `get_state` gave, so that training goes on exactly as it would have."""
        for name, value in as_attributes(state).items():
            setattr(self, name, value)
        self.applied_knobs_ = self._knobs_in_force() | self.applied_knobs_
        return self

    def check_state(self) -> None:
        """Refuse a restored state that is incomplete, or whose arrays do not fit each other.

        The compiled kernels check no bounds, so a state from a file must pass here first.
        """
        for name in misfits(self):
            raise InputError(
                f"The array {name[:-1]} of {self.title} is missing or of another type."
            )
        for name, shape in self.state_shapes().items():
            if getattr(self, name).shape != shape:
                raise InputError(f"The array {name[:-1]} of {self.title} does not fit the others.")
        if not 0 < self.scale_ < math.inf:
            raise InputError(f"The scale of {self.title} is not a number above 0.")
        if not (self.components_.size and np.isfinite(self.components_).all()):
            raise InputError(f"The features of {self.title} are missing or not finite.")

    def _learned(self) -> dict[str, Any]:
        # The names of a table's columns belong to scikit-learn's validation of the input.
        names = (name for name in vars(self) if name.endswith("_") and name != "feature_names_in_")
        return {name: getattr(self, name) for name in names}

    def _training_data(self, X: ArrayLike, y: ArrayLike | None, reset: bool) -> TrainingData:
        dtype: Any = np.float32
        if self.info.ignores_offsets:  # float32 would keep a large offset, and lose the detail
            dtype = np.result_type(check_array(X, ensure_all_finite=False), np.float32)
        return TrainingData(validate_data(self, X, dtype=dtype, order="C", reset=reset))

    def _holding_out(self, data: TrainingData) -> TrainingData:
        """Return `data` with a tenth of its rows set aside, if the method needs validation."""
        if not self.info.needs_validation:
            return data
        rows = data.train
        count = min(len(rows) // 10, _MOST_HELD_OUT)
        # The split is fixed, so that repeated calls of `partial_fit` hold out the same rows.
        held_out = np.random.default_rng(0).permutation(len(rows)) < count
        return TrainingData(rows[~held_out], rows[held_out] if count else None)

    def warn_of_cut_features(self) -> None:
        """Warn if there are more `initial_components` than `n_components` has room for."""
        given = 0 if self.initial_components is None else len(np.asarray(self.initial_components))
        if given > self.n_components:
            warnings.warn(
                f"Only the first {self.n_components:,} of the {given:,} starting features are "
                f"used. Set M (n_components) to {given:,} to keep them all.",
                stacklevel=3,
            )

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

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.positive_only = self.info.input_domain == "non-negative"
        return tags
