"""The errors that a user can do something about. Each message names the cause and the way out."""


class TrajforgeError(Exception):
    """Base of every error that the command line and the dashboard show without a traceback."""


class InputError(TrajforgeError, ValueError):
    """Trips or roads that cannot be read, are ambiguous, or are past a stated limit."""


class ModelError(TrajforgeError):
    """A model that cannot be opened, trained or saved."""


class RequestError(TrajforgeError, ValueError):
    """A setting out of range, or conditions that no trip in the city can meet."""


class DownloadError(TrajforgeError):
    """A download that failed, or that gave something other than what was published."""
