"""The rule by which an estimator's weights follow the units of its data.

A weight is a knob with `units`. Its default suits data of unit variance, and as a parameter it
defaults to None, for "left out". The main weight is the first one that is in the data's own units:
λ, or an RBM's σ.

- If the main weight is left out, every weight is read as for unit variance, and so multiplied by
  `scale_` to the power of its `units`.
- If it is given, it states the units. Weights that are given then stand as they are, and only
  those that are left out are multiplied.

`get_params` has the weights as they were given. The attribute, such as `self.sparsity`, is the
number in force, so the code of a method or a plugin never meets this rule.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

from sklearn.base import BaseEstimator

from bipviewer.core.knobs import HasKnobs, Knob, knobs_of


@dataclass(frozen=True)
class _OptionalKnob:
    """The attribute of an optional knob. It keeps what was given, and returns what is in force."""

    knob: Knob

    def __set__(self, estimator: "HasWeights", value: object) -> None:
        estimator.__dict__[self.knob.name] = value

    def __get__(self, estimator: "HasWeights | None", cls: type) -> Any:
        if estimator is None:
            return self
        value = estimator.stated_value(self.knob)
        scale = estimator.weight_scale if self.knob.units else 1
        if scale != 1 and isinstance(value, Real):
            return float(value) * scale**self.knob.units
        return value


class HasWeights(HasKnobs, BaseEstimator):
    """Base of the estimators whose weights follow that rule. Fitting must set `scale_`."""

    scale_: float = 1.0  # until it is fitted, and in the files of releases that had none
    relative_weights: bool = False  # if True, a main weight that is given does not state the units

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Give each optional knob its attribute. `__init_subclass__` would be too early for that,
        # since `dataclass` overwrites a class's attributes afterwards.
        for knob in knobs_of(cls).values():
            if knob.optional and not isinstance(vars(cls).get(knob.name), _OptionalKnob):
                setattr(cls, knob.name, _OptionalKnob(knob))
        return super().__new__(cls)

    @property
    def has_absolute_weights(self) -> bool:
        """Whether the main weight is given, and states the units."""
        if self.relative_weights is True:
            return False
        for name, knob in knobs_of(type(self)).items():
            if knob.units == 1:
                return vars(self).get(name) is not None
        return False

    @property
    def weight_scale(self) -> float:
        """The scale that turns `knob_values` into the weights in force."""
        return 1.0 if self.has_absolute_weights else self.scale_

    def stated_value(self, knob: Knob) -> Any:
        """Return what was given for `knob`, or else what one would have had to give."""
        if not knob.optional:
            return getattr(self, knob.name)
        given = vars(self).get(knob.name)
        return self._default_of(knob) if given is None else given

    def _default_of(self, knob: Knob) -> Any:
        """Return the value of a knob that was left out, in the units of those that were given."""
        if knob.units and self.has_absolute_weights:
            return float(knob.default) * self.scale_**knob.units
        return knob.default

    def knob_values(self) -> dict[str, Any]:
        """Return the `stated_value` of every knob."""
        return {name: self.stated_value(knob) for name, knob in knobs_of(type(self)).items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters as they were given, with None for a knob that was left out."""
        params = super().get_params(deep)
        for name, knob in knobs_of(type(self)).items():
            if knob.optional and name in params:
                params[name] = vars(self).get(name)
        return params
