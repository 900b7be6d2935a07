"""Errors whose message is meant for the user, who needs no traceback with it."""


class ClusterError(RuntimeError):
    """A cluster cannot be reached or cannot finish. The message says what to do."""


def one_line(error: BaseException) -> str:
    """Return the message of an error's first cause, which says the most, on one line."""
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__
