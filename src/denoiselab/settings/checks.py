"""Short messages for mistakes in settings."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from denoiselab.errors import UserError


def unknown(what: str, known: Iterable[str]) -> str:
    choices = sorted(set(known))
    close = get_close_matches(what, choices, n=1, cutoff=0.8)
    way_out = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices)}."
    return f"Unknown: {what}. {way_out}"


def unresolved(error: OmegaConfBaseException) -> UserError:
    return UserError(f"{error.full_key}: {str(error).splitlines()[0]}.")


@contextmanager
def explained(group: str = "", where: str = "") -> Iterator[None]:
    """Turn pydantic's first complaint about the settings under `group` into a line."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, [group, *first["loc"]])).strip(".")
        cause = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if first["type"] == "extra_forbidden":
            cause = f"there is no setting {key}"
        elif first["type"] == "missing" or first["input"] == "???":
            cause = f"{key} is missing"
        elif first["loc"]:
            cause = f"{key}={first['input']}: {cause}"
        raise UserError(f"{where}{cause}.") from None
