"""The errors that pad raises. Each message gives the cause and, where there is one, the cure."""


class PadError(Exception):
    """The root of all of pad's errors."""


class SettingsError(PadError, ValueError):
    """An option or a preset is wrong, whatever the input."""


class InputError(PadError, ValueError):
    """A recording cannot be read, or does not suit the settings."""


class OutputError(PadError):
    """A result cannot be written, or would replace something else."""
