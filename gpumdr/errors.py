"""The two failures that users see as a message rather than a traceback."""


class InputError(ValueError):
    """Bad input or options. The message names the cause and the fix. Exit status 2."""


class BackendError(RuntimeError):
    """The hardware or its software cannot do the job. The message names the fix. Exit status 1."""


class NoDriverError(BackendError):
    """There is no NVIDIA driver, which is news only to someone who asked for a GPU."""
