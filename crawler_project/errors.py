"""Errors that are meant for the person at the terminal."""


class SetupError(Exception):
    """Something the user must mend. The message is one line: the cause, then the cure."""
