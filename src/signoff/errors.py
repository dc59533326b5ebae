"""The one family of exceptions. Each message names the cause and the remedy."""


class SignoffError(Exception):
    """Something that the user can put right. The command prints it and exits with status 2."""


class ConfigError(SignoffError):
    """The configuration, or an argument, is wrong."""


class DataError(SignoffError):
    """The scores or labels cannot be read without guessing."""


class NoRows(DataError):
    """The data, or one of its splits, has no rows."""


class OutputError(SignoffError):
    """A report, ledger or archive cannot be written."""


class StoredError(SignoffError):
    """A stored report, policy or ledger cannot be read."""


class NotPassed(SignoffError):
    """From `Result.require`: the verdict is not a pass. The message is the report's summary."""
