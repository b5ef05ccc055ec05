"""Refusals. Each message names the cause and the remedy, and is shown to the user as it is."""


class InputError(Exception):
    """The user's input cannot be used. Commands exit with status 2."""


class ScanError(InputError):
    """A scan, mask or label map cannot be read or analysed."""


class CohortError(InputError):
    """A cohort or its table cannot be used as asked."""
