"""The errors that are shown to users as one line. Anything else is a bug."""


class InputError(ValueError):
    """A wrong call or unusable input: exit code 2."""


class NotFound(InputError):
    """What was asked for does not exist."""


class ServiceError(RuntimeError):
    """The job failed for a cause outside the program, such as an unreachable server: exit code 1."""


class Unrecoverable(ServiceError):
    """Trying again cannot help: someone has to act, and the message says how."""
