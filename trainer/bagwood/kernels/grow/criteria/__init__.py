"""The criteria of deep trees. `bagwood.kernels.grow.criterion` says what one must do.

To add a criterion, write its class in a new file here and name it in `CRITERIA`. The classes are
given as text, so that reading the names does not import Numba.
"""

CRITERIA = {
    "classification": {
        "gini": "gini:Gini",
        "entropy": "entropy:Entropy",
        "log_loss": "entropy:Entropy",
    },
    "regression": {
        "squared_error": "squared_error:SquaredError",
        "friedman_mse": "squared_error:SquaredError",
        "absolute_error": "absolute_error:AbsoluteError",
        "poisson": "poisson:Poisson",
    },
}
"""For each task, the values of the parameter `criterion`, each with its `module:Class`."""
