"""Which code a launch ran. Never who ran it, or from which remote: an address may hold a token."""

import subprocess
from importlib.metadata import distribution
from json import loads
from pathlib import Path
from typing import TypedDict

_CHECKOUT = Path(__file__).resolve().parents[3]


class Provenance(TypedDict):
    version: str
    commit: str  # ends in -dirty when tracked files were edited; empty when unknown


def provenance() -> Provenance:
    installed = distribution("denoiselab")
    origin = loads(installed.read_text("direct_url.json") or "{}")  # pip notes the commit of a git install
    return {"version": installed.version, "commit": origin.get("vcs_info", {}).get("commit_id") or _head()}


def _head() -> str:
    if not (_CHECKOUT / ".git").exists():  # git would climb to a repository around the environment
        return ""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=_CHECKOUT, capture_output=True, text=True).stdout.strip()
    except FileNotFoundError:
        return ""
