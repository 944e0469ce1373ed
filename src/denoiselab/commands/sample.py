"""`denoiselab sample`: what a dGSN's or a DBN's chain draws, as a picture or as rows."""

import sys
from argparse import Namespace

import numpy as np

from denoiselab.commands.applying import TABLES, check_suffix, in_own_units, named_trial, write_table
from denoiselab.errors import UserError
from denoiselab.estimators.best import summary
from denoiselab.estimators.uses import SAMPLE
from denoiselab.launch.wording import counted
from denoiselab.workspace.outputs import output_file

MOST_PICTURED = 1000


def run(args: Namespace) -> int:
    check_suffix(args.out, (".png", *TABLES))
    as_picture = args.out is not None and args.out.suffix.lower() == ".png"
    if args.count < 1 or not 0 <= args.seed < 2**63 or (args.steps is not None and args.steps < 1):
        raise UserError("--count and --steps must be at least 1, and --seed from 0 to 2^63 - 1.")
    if as_picture and args.count > MOST_PICTURED:
        raise UserError(f"A picture holds {MOST_PICTURED} samples at most. Lower --count, or write a .csv.")
    trial = named_trial(args, SAMPLE)
    shape = trial.info.image_shape
    if as_picture and not shape:
        raise UserError(
            f"The rows of {trial.record.data} are no images. Give --out a file that ends in .csv, or train"
            " with data.image_shape."
        )
    x, held = trial.predictor.samples(args.count, args.seed, args.steps)
    print(f"Trial {summary(trial.record)}.", file=sys.stderr)
    if not as_picture or not shape:
        table = in_own_units(trial, x)
        if held is not None:
            table[trial.info.data_schema.get("label") or "label"] = np.take(trial.info.classes, held)
        write_table(table, args, "samples")
        return 0

    import torch
    from PIL import Image

    from denoiselab.training.pictures import tile

    columns = 10 if held is None else max(1, 10 // (held.max() + 1)) * (held.max() + 1)  # each of one class
    with output_file(args.out, "samples", args.force) as draft:
        Image.fromarray(tile(torch.from_numpy(x), (shape[0], shape[1]), columns)).save(draft, "PNG")
    print(f"Drew {counted(len(x), 'sample')} in {args.out}.", file=sys.stderr)
    return 0
