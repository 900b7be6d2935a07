"""Errors whose message is meant for the user, who needs no traceback with it."""


class ClusterError(RuntimeError):
    """A cluster cannot be reached or cannot finish. The message says what to do."""
