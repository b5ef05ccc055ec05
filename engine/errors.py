"""Refusals. Each message names the cause and the remedy, and is shown to the user as it is."""


class InputError(Exception):
    """The user's input cannot be used. Commands exit with status 2.

    The message is shown in the window, a terminal and a notebook alike, so it names no command or
    option. Where one would help, `use` names the use case and `argument` its parameter, and each
    interface points to them in its own terms.
    """

    def __init__(self, message: str, *, use: str = "", argument: str = "") -> None:
        super().__init__(message)
        self.use, self.argument = use, argument


class ScanError(InputError):
    """A scan, mask or label map cannot be read or analysed."""


class CohortError(InputError):
    """A cohort or its table cannot be used as asked."""
