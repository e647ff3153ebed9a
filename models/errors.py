"""The one exception that reaches a user as a message instead of a traceback."""


class UserError(Exception):
    """Something that the user can put right. The message names the cause and the remedy; no retry follows."""
