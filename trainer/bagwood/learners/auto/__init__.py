"""The trees of the automatic forest, which `ensemble/auto/` grows."""
