"""Tables as LaTeX in pure ASCII, which need only the booktabs package."""

import re
import textwrap
import unicodedata

from denoiselab.report.tables import Line, Text, TextTable

_LINES_A_PAGE = 42  # with the notes, which every page repeats
_NOTE_CHARACTERS = 100  # in a line
_CHARACTERS = 76  # of \footnotesize, in the 345 points of an article's text width
_SYMBOLS = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "[": "{[}",  # these two would be read as arguments of the line break before them
    "*": "{*}",
    "±": r"$\pm$",
    "–": "--{}",
    "ß": r"\ss{}",
    "α": r"$\alpha$",
    "λ": r"$\lambda$",
    "σ": r"$\sigma$",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc")
)


def escape(text: str) -> str:
    # Replaced twice, since one pass skips every second pair in a run of hyphens.
    return "".join(map(_character, text.replace("--", "-\0-").replace("--", "-\0-")))


def _character(character: str) -> str:
    if character == "\0":  # keeps two hyphens from becoming a dash
        return "{}"
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return f"\\texttt{{U+{ord(character):04X}}}"  # pdflatex stops at a character that it has no font for


def render(table: TextTable, label: str) -> str:
    """A float cannot break across pages, so a long or wide table continues in further ones."""
    rows = [_wrapped(Line(table.header), table.labels), *(_wrapped(x, table.labels) for x in table.lines)]
    marks = [[len(text.marks) for text in line.texts] for line in [Line(table.header), *table.lines]]
    widths = [
        2 + max(max(map(len, row[column])) + extra[column] * 3 // 4 for row, extra in zip(rows, marks))
        for column in range(len(table.header))
    ]
    room = max(_LINES_A_PAGE // 4, _LINES_A_PAGE - len(" ".join(table.notes)) // _NOTE_CHARACTERS)
    pages: list[list[Line]] = [[]]
    for line in table.lines:
        height = sum(max(map(len, _wrapped(earlier, table.labels))) for earlier in pages[-1])
        if height >= room and not line.minor:
            pages.append([])
        pages[-1].append(line)
    title, label = escape(table.title), re.sub(r"[^\w-]", ":", label, flags=re.ASCII)
    caption = rf"\caption{{{title}.}}\label{{tab:{label}}}"
    notes = rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize\sloppy {escape(' '.join(table.notes))}}}"
    text = [r"% Needs \usepackage{booktabs}."]
    for columns in table.blocks(widths, _CHARACTERS):
        for lines in pages:
            text += [r"\begin{table}", r"\centering\footnotesize\setlength{\tabcolsep}{3pt}", caption]
            text += [r"\smallskip", *_tabular(table, lines, columns), notes, r"\end{table}"]
            caption = rf"\caption{{{title}, continued.}}"
    return "\n".join(text) + "\n"


def _wrapped(line: Line, labels: int) -> list[list[str]]:
    """The lines of each text. Heads and long labels are stacked, which keeps the table narrow."""
    widths = [36 // labels if column < labels else 11 for column in range(len(line.texts))]
    return [textwrap.wrap(text.text, width) or [""] for text, width in zip(line.texts, widths)]


def _tabular(table: TextTable, lines: list[Line], columns: list[int]) -> list[str]:
    def row(line: Line) -> str:
        parts = _wrapped(line, table.labels)
        texts = [_text(line.texts[c], parts[c], line.minor, c >= table.labels) for c in columns]
        return (r"\quad " if line.minor else "") + " & ".join(texts) + r" \\"

    alignment = "".join("l" if column < table.labels else "r" for column in columns)
    rows = [rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule", row(Line(table.header)), r"\midrule"]
    for above, line in zip([lines[0], *lines], lines):
        rows += [r"\addlinespace", row(line)] if above.minor and not line.minor else [row(line)]
    return [*rows, r"\bottomrule", r"\end{tabular}"]


def _text(text: Text, parts: list[str], minor: bool, is_number: bool) -> str:
    """Marks go in front of a number, which keeps the digits aligned."""
    words = r"\\".join(map(escape, parts))
    if len(parts) > 1:
        words = rf"\shortstack[{'r' if is_number else 'l'}]{{{words}}}"
    font = r"\scriptsize" if minor else {"bold": r"\bfseries", "grey": r"\itshape"}.get(text.style)
    if words and font:
        words = f"{{{font} {words}}}"
    marks = rf"\textsuperscript{{{text.marks}}}" if text.marks else ""
    return marks + words if is_number else words + marks
