"""`denoiselab data`: list the data sets, or fetch, verify and cache the named ones."""

import argparse

from rich import box
from rich.console import Console
from rich.table import Table

from denoiselab.data import named, prepare
from denoiselab.data.cache import cache_folder
from denoiselab.errors import UserError
from denoiselab.settings.data import NAMED_SETS, REBUILDABLE, NamedData


def run(args: argparse.Namespace) -> int:
    for name in args.names:
        if name not in NAMED_SETS:
            raise UserError(f"Unknown data set {name!r}. Choose from {', '.join(NAMED_SETS)}.")
    if not args.names:
        _list_sets()
    for name in args.names:
        settings = NamedData(name=name, source=args.source)
        prepare(settings)
        print(f"{name} ({settings.source}) is ready, with checksum {named.checksum(settings)}")
    return 0


def _list_sets() -> None:
    table = Table("name", "train/valid/test", "original", "rebuilt", box=box.SIMPLE_HEAD)
    for name in NAMED_SETS:
        original = NamedData(name=name)
        rows = "/".join(map(str, named.describe(original)[:3]))
        rebuilt = _state(NamedData(name=name, source="rebuilt")) if name in REBUILDABLE else ""
        table.add_row(name, rows, _state(original), rebuilt)
    Console().print(table)
    print(f"Cache folder: {cache_folder()}\nTo fetch and verify a set: denoiselab data NAME")


def _state(settings: NamedData) -> str:
    if named.cache_entry(settings).exists():
        return "cached"
    return "at hand" if all(s.locate() for s in named.sources(settings)) else "to download"
