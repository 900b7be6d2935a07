"""Says why a trained model answers as it does, by Shapley values and partial dependence."""
