"""Errors that a user can act on. The command line prints them as one line."""


class TextclsError(Exception):
    """The message names the cause and, where there is one, the fix."""


class InputError(TextclsError, ValueError):
    """A document, corpus or dictionary that can't be used."""


class ConfigError(TextclsError, ValueError):
    """A wrong option, config key or config value."""


class ModelFileError(TextclsError, ValueError):
    """A model file that is damaged, or of a format that this release can't read."""
