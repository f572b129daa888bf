"""Errors that the user can mend, as opposed to bugs."""


class InputError(ValueError):
    """Bad input. The message names the file or setting, and the cause."""


class BadFile(InputError):
    """One raw file is unusable. The message is the cause; the lake adds the file's name."""
