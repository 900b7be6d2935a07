"""Plans a run, and drives it on threads or on a cluster."""
