"""Errors that reach the user as a message and an exit code. Each names its cause and its fix."""


class TrainError(Exception):
    """train could not get an answer; the code under test is not to blame."""

    exit_code = 3


class UsageError(TrainError):
    """Bad arguments or configuration. Nothing ran."""

    exit_code = 2


class Detached(TrainError):
    """The user interrupted the controller, and the gate goes on without it."""
