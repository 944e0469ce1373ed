"""The one exception that the command line prints without a traceback."""


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the way out, in a line or two."""
