"""An example plugin, with a prior on the features: `bipviewer --plugin smooth_features.py`."""

import numpy as np

from bipviewer import Knob, Prices, SparseCoding


class Smooth(SparseCoding):
    title = "Smooth coding"
    summary = "Sparse coding whose features pay for differences between neighbouring values."
    formula = "10·mean[‖x − cB‖² + λ‖c‖₁] + μ‖∇B‖²"

    smoothness: float = Knob(
        "Smoothness", "The price of rough features.", symbol="μ", slider=(0, 5), units=2
    ).field(0.5)

    def feature_priors(self):
        def roughness(B):
            pictures, gradient = B.reshape(len(B), *self.sample_shape), 0
            for axis in (1, 2):
                steps = np.diff(pictures, axis=axis)
                gradient -= 2 * np.diff(steps, axis=axis, prepend=0, append=0).reshape(B.shape)
            return Prices(gradient=self.smoothness * gradient, curvature=16 * self.smoothness)

        return [*super().feature_priors(), roughness]
