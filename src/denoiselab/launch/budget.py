"""`budget=2h` sets a deadline. Training stops at the last epoch's end before it."""

import re

from denoiselab.errors import UserError

GRACE_SECONDS = 5  # a worker that is still training this long after the deadline is killed
OUT_OF_TIME = 75  # the exit status: EX_TEMPFAIL of sysexits.h, which asks to try again

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)([dhms])"


def parse_budget(budget: object) -> float | None:
    """In seconds."""
    if budget is None:
        return None
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, str(budget)))
    if not seconds or not re.fullmatch(f"({_PART})+", str(budget)):
        raise UserError(f"budget={budget} is not a duration. Write it as 20s, 90m, 1h30m or 2d.")
    return seconds
