"""How exact codes have to be, for each of their uses.

A tolerance is how far a code may be from its optimality condition, as a share of λ. That is the
lasso's scale. Every other solver turns it into stopping rules of its own.
"""

# The optimum, or a warning that it was not reached.
EXACT_TOLERANCE = 1e-5
# Good enough to judge the measured codes by, at less cost where the optimum takes long.
CLOSE_TOLERANCE = 1e-4
# For a run's figures. This and all higher tolerances take a bounded time.
MEASURING_TOLERANCE = 3e-3
# To learn from: a batch's own noise is larger than what more exact codes would change.
TRAINING_TOLERANCE = 0.1
