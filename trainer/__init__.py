"""Bagwood: a distributed trainer of tree ensembles."""
