"""What was done with a user's columns and rows, in words."""

from denoiselab.data.columns import listing
from denoiselab.data.dataset import Dataset
from denoiselab.data.encoding import MOST_CATEGORIES, Encoding

TIME_ORDER = (
    "The rows look ordered in time: each is close to the one before it. A random split then tests on"
    " neighbours of the training rows, and later rows will do worse than its errors say.\n"
    "Train with data.split=ordered to test on the last rows, or with data.split=random if order is no matter."
)


def summary(name: str, dataset: Dataset) -> str:
    lines = _columns(name, dataset) if dataset.schema["feature_names"] else []
    noticed = dataset.schema["noticed"]
    if noticed["without_label"]:
        lines.append(f"Rows without a label, which are in no split: {noticed['without_label']:,}.")
    if len(dataset.unlabelled):
        lines.append(f"Unlabelled rows that stacks and dGSNs can learn from: {len(dataset.unlabelled):,}.")
    if noticed["repeats"]:
        lines.append(f"Rows that repeat an earlier one, and stay in its split: {noticed['repeats']:,}.")
    if dataset.has_rare_class:
        counts = dataset.class_counts
        lines.append(
            f"Class {dataset.classes[counts.argmin()]!r} is rare ({counts.min() / counts.sum():.1%} of the"
            " rows), so settings are chosen by AUC: how well their scores rank the rows."
        )
    if noticed["time_order"]:
        lines.append(TIME_ORDER)
    return "\n".join(lines)


def _columns(name: str, dataset: Dataset) -> list[str]:
    schema, encoding = dataset.schema, Encoding.of(dataset.schema)
    treated = {
        "Numbers": set(encoding.numeric) - {*encoding.log_scales, *encoding.booleans},
        "Skewed numbers, on a log scale": encoding.log_scales,
        "True or false": encoding.booleans,
        "Categories": [at for at, kept in encoding.categories.items() if len(kept) < MOST_CATEGORIES],
        f"Categories, the {MOST_CATEGORIES} commonest": [
            at for at, kept in encoding.categories.items() if len(kept) == MOST_CATEGORIES
        ],
        "Gaps filled and marked": encoding.marked,
    }
    named = {what: [schema["feature_names"][at] for at in sorted(found)] for what, found in treated.items()}
    for column, reason in schema.get("left_out", {}).items():
        named.setdefault(f"Left out as {reason}", []).append(column)
    label = f"the label is column {schema['label']!r}, with " if schema["label"] else ""
    heading = f"{name}: {label}{len(dataset.classes)} classes: {listing(dataset.classes)}."
    return [heading, *(f"  {what}: {listing(columns, 30)}" for what, columns in named.items() if columns)]
