"""Sheets as GitHub-flavoured Markdown."""

import re

from denoiselab.report.sheets import Entry, Sheet

# Markup, HTML, maths, and what renderers turn into links or emoji. An underscore inside a word is inert.
_ACTIVE = re.compile(
    r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )"
)


def escape(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", text.strip())


def render(sheet: Sheet) -> str:
    rules = [":--" if column < sheet.labels else "--:" for column in range(len(sheet.header))]
    rows = [[_entry(head, minor=False) for head in sheet.header], rules]
    for line in sheet.lines:
        texts = [_entry(entry, line.minor) for entry in line.entries]
        rows.append(["&emsp;" * line.minor + texts[0], *texts[1:]])
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    parts = [f"### {escape(sheet.title)}", escape(sheet.caption), table, *map(escape, sheet.footnotes)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _entry(entry: Entry, minor: bool) -> str:
    emphasis = ("*" if minor else "**" if entry.bold else "") * bool(entry.text)
    return f"{emphasis}{escape(entry.text)}{emphasis}" + f"<sup>{entry.marks}</sup>" * bool(entry.marks)
