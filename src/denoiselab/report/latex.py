"""Sheets as LaTeX tables in pure ASCII, which need only the booktabs package."""

import unicodedata

from denoiselab.report.sheets import Entry, Line, Sheet

_LINES_A_PAGE = 40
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


def render(sheet: Sheet, label: str) -> str:
    """A float cannot break across pages, so a long table continues in further ones."""
    parts: list[list[Line]] = [[]]
    for line in sheet.lines:
        if len(parts[-1]) >= _LINES_A_PAGE and not line.minor:
            parts.append([])
        parts[-1].append(line)
    title = escape(sheet.title)
    captions = [rf"\caption{{{title}. {escape(sheet.caption)}.}}\label{{tab:{label}}}"]
    captions += [rf"\caption{{{title}, continued.}}"] * (len(parts) - 1)
    notes = rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {escape(' '.join(sheet.footnotes))}}}"
    text = [r"% Needs \usepackage{booktabs}."]
    for lines, caption in zip(parts, captions):
        text += [
            r"\begin{table}",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            caption,
            r"\smallskip",
        ]
        text += [*_tabular(sheet, lines), notes, r"\end{table}"]
    return "\n".join(text) + "\n"


def _tabular(sheet: Sheet, lines: list[Line]) -> list[str]:
    columns = "l" * sheet.labels + "r" * (len(sheet.header) - sheet.labels)
    rows = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", " & ".join(map(_head, sheet.header)) + r" \\"]
    rows.append(r"\midrule")
    for number, line in enumerate(lines):
        if number and not line.minor and lines[number - 1].minor:
            rows.append(r"\addlinespace")
        texts = [_entry(entry, line.minor, c >= sheet.labels) for c, entry in enumerate(line.entries)]
        rows.append(r"\quad " * line.minor + " & ".join(texts) + r" \\")
    return [*rows, r"\bottomrule", r"\end{tabular}"]


def _head(head: Entry) -> str:
    """One of several parts, such as `dGSN-3, width 1000`, is stacked to keep the table narrow."""
    parts = _entry(head, minor=False, figure=False).split(", ")
    return parts[0] if len(parts) == 1 else r"\shortstack[r]{" + r"\\".join(parts) + "}"


def _entry(entry: Entry, minor: bool, figure: bool) -> str:
    text = escape(entry.text)
    if text and (minor or entry.bold):
        text = rf"{{\scriptsize {text}}}" if minor else rf"\textbf{{{text}}}"
    marks = rf"\textsuperscript{{{entry.marks}}}" if entry.marks else ""
    return marks + text if figure else text + marks
