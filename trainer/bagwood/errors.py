"""Errors whose message is meant for the user, who needs no traceback with it."""


class BagwoodError(ValueError):
    """Bad input or settings. The message names the cause and what to do."""


class DamagedRunError(BagwoodError):
    """Part of a stored run is missing or fails its checksum."""
