"""The command line. A command's module, and with it any heavy library, is imported only when it runs."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from denoiselab.errors import UserError

_SOURCE = "a bundle, another workspace, or MLflow's http://HOST:PORT or sqlite:///FILE"


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        prog="denoiselab",
        description="Train and compare the DA-IC and dGSN papers' models.",
        epilog="Start with `denoiselab sweep quick`. The workspace is $DENOISELAB_HOME, or else ./runs.",
    )
    main.add_argument("--version", action="version", version=f"denoiselab {version('denoiselab')}")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, module: str = "", add_help: bool = True) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        sub = commands.add_parser(
            name, help=summary, description=description, add_help=add_help, allow_abbrev=False
        )
        sub.set_defaults(module=module or name)
        return sub

    train = command("train", "train one trial, or with -m a grid, from Hydra overrides", add_help=False)
    train.add_argument("-m", "--multirun", action="store_true")
    for flags in (["-h", "--help"], ["--hydra-help"], ["--version"], ["-sc", "--shell-completion"]):
        train.add_argument(*flags, dest="ask_hydra", action="store_true")
    train.add_argument("-c", "--cfg", "-i", "--info", dest="ask_hydra", nargs="?", const=True)
    sweep = command("sweep", "train the missing trials of a sweep, and print its tables", module="train")
    sweep.add_argument("name", help="a name such as quick, laptop or papers, or the path of a YAML file")
    sweep.set_defaults(multirun=True)
    for sub in (train, sweep):
        sub.add_argument("overrides", nargs="*", help="data= and model= filter; others replace a setting")
        sub.add_argument("--dry-run", action="store_true", help="say what would be trained, and its cost")
        sub.add_argument("-cd", "--config-dir", type=Path, help="a folder with your own model/ and data/")
        sub.add_argument("-cn", "--config-name", default="config", help="a primary config in that folder")

    status = command("status", "count the finished, running, failed and missing trials of each sweep")
    status.add_argument("sweep", nargs="?", help="only this sweep")

    report = command("report", "write the tables, the figures and index.html")
    report.add_argument("sweeps", nargs="*", help="only these sweeps")
    report.add_argument("--from", dest="source", metavar="SOURCE", help=_SOURCE)
    report.add_argument("--out", type=Path, metavar="DIR", help="default: report/ in the workspace")
    report.add_argument("--beside", metavar="BUNDLE", help="also show its figures; `ours` is the project's")

    export = command("export", "write a row for each trial, or a bundle with all that a report needs")
    export.add_argument(
        "--out", type=Path, required=True, help="FILE.csv, or for a bundle FILE.zip or a folder"
    )
    export.add_argument(
        "--selected", action="store_true", help="pictures and examples of selected trials only"
    )
    export.add_argument(
        "--lean", action="store_true", help="only the trials and pictures that the report uses"
    )

    merge = command("merge", "take in results that were computed elsewhere")
    merge.add_argument("source", metavar="SOURCE", help=_SOURCE)

    prune = command("prune", "drop stages, and the weights of trials that no table selects")
    prune.add_argument("--dry-run", action="store_true", help="only say how much would go")

    command("ui", "serve the MLflow UI on loopback").add_argument("--port", type=int, default=5000)

    data = command("data", "list the data sets, or fetch and verify some")
    data.add_argument("names", nargs="*", metavar="NAME")
    data.add_argument("--source", choices=["original", "rebuilt"], default="original")

    predict = command("predict", "write a trained trial's labels and class scores for the rows of a file")
    register = command("register", "put a trained trial into MLflow's registry, as a pyfunc model")
    register.add_argument("--name", required=True, help="the registered model, which gains a version")
    sample = command("sample", "draw new rows from a trained dGSN or DBN")
    sample.add_argument("--out", type=Path, help="FILE.png, .csv or .parquet; default: standard output")
    sample.add_argument("--count", type=int, default=100, metavar="N", help="of samples; default: 100")
    sample.add_argument("--steps", type=int, metavar="N", help="of each chain; default: 30, or a DBN's 1000")
    sample.add_argument("--seed", type=int, default=0)
    for sub in (predict, register, sample):
        sub.add_argument("trial", metavar="TRIAL", help="an id, its start, a run id, or `best`")
        sub.add_argument("-cd", "--config-dir", type=Path, help="the folder with the trial's own classes")
    predict.add_argument("file", metavar="FILE", type=Path, help="its columns are matched by name")
    predict.add_argument("--out", type=Path, help="FILE.csv or FILE.parquet; default: CSV on standard output")
    instead = predict.add_mutually_exclusive_group()
    instead.add_argument("--reconstruct", action="store_true", help="write the rows denoised and filled in")
    instead.add_argument("--codes", action="store_true", help="write a stack's top hidden layer instead")
    layout = predict.add_argument_group("if FILE was not saved as the training file was")
    layout.add_argument("--separator", help="comma, semicolon, tab or one character")
    layout.add_argument("--decimal", help="point or comma")
    layout.add_argument("--encoding", help="such as utf-8, cp1252 or utf-16")
    layout.add_argument("--skip-rows", type=int, metavar="N", help="rows above the header")
    layout.add_argument("--header", choices=["true", "false"], help="whether FILE has one")

    for sub in (report, export, predict, sample):
        sub.add_argument("--force", action="store_true", help="replace files that denoiselab did not write")
    return main


def parse(argv: Sequence[str]) -> argparse.Namespace:
    arguments = parser()
    args, rest = arguments.parse_known_args(argv)
    args.argv = list(argv)
    if "overrides" in args:  # argparse leaves over those that come after a flag
        args.overrides += [word for word in rest if not word.startswith("-")]
        rest = [word for word in rest if word.startswith("-")]
    if rest and not getattr(args, "ask_hydra", False):
        arguments.error(f"unrecognized arguments: {' '.join(rest)}")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(sys.argv[1:] if argv is None else argv)
    # torch's threads spin for milliseconds while they wait for each other, which slows training fifty-fold
    # once another program takes a core. This allows microseconds. It must be set before torch is imported.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    atexit.register(gc.freeze)  # or Python spends seconds on collecting the libraries' objects as it exits
    try:
        return import_module(f"denoiselab.commands.{args.module}").run(args)
    except (UserError, OSError) as error:
        if not isinstance(error, BrokenPipeError):
            print(f"denoiselab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("denoiselab: interrupted.", file=sys.stderr)
        return 130
