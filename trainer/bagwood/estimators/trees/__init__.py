"""The single trees of a fitted estimator, as scikit-learn presents its own."""
