"""What is taken out of text before it leaves the workspace for a tag, an export or a message."""

import re
from pathlib import Path
from typing import Any

_LOGIN = re.compile(r"(?<=://)[^\s/]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?\S*")
_START = r"""(?:(?<=://)|(?<![^\s'"`:=,(\[{<]))~?/"""
_FOLDER = r"""(?:[^\s/'",]+|[\w-]+(?: [\w()-]+){1,4})/"""  # one word, or a few plain ones
_FOLDERS = re.compile(f"{_START}(?:{_FOLDER})+")


def shareable(value: Any) -> Any:
    """Drops the login from addresses, and the folders from absolute paths, which often name the user."""
    if isinstance(value, dict):
        return {key: shareable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [shareable(item) for item in value]
    if not isinstance(value, str) or "/" not in value:
        return value
    for folder in (Path.cwd(), Path.home()):  # known, so they are found whatever their names
        if folder.name:
            value = re.sub(rf"(?<![\w/]){re.escape(str(folder))}(?![\w-])", "~/.", value)
    return _FOLDERS.sub("", _QUERY.sub(r"\1", _LOGIN.sub("", value)))
