"""Tables as GitHub-flavoured Markdown."""

import re

from denoiselab.report.tables import Text, TextTable

# Markup, HTML, maths, and what renderers turn into links or emoji. An underscore inside a word is inert.
_ACTIVE = re.compile(
    r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )"
)


def escape(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", text.strip())


def render(table: TextTable) -> str:
    rules = [":--" if column < table.labels else "--:" for column in range(len(table.header))]
    rows = [[_text(head, minor=False) for head in table.header], rules]
    for line in table.lines:
        first, *others = (_text(text, line.minor) for text in line.texts)
        rows.append([f"&emsp;{first}" if line.minor else first, *others])
    body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([f"### {escape(table.title)}", body, *map(escape, table.notes)]) + "\n"


def _text(text: Text, minor: bool) -> str:
    emphasis = "**" if text.style == "bold" else "*" if minor or text.style else ""
    marks = f"<sup>{text.marks}</sup>" if text.marks else ""
    return f"{emphasis}{escape(text.text)}{emphasis}{marks}" if text.text else ""
