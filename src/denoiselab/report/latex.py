"""Sheets as LaTeX tables in pure ASCII, which need only the booktabs package."""

import unicodedata

from denoiselab.report.sheets import Entry, Sheet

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
    letter, *accents = unicodedata.normalize("NFD", character)
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return f"\\texttt{{U+{ord(character):04X}}}"  # pdflatex stops at a character that it has no font for


def render(sheet: Sheet, label: str) -> str:
    rows = [" & ".join(map(escape, sheet.header)) + r" \\", r"\midrule"]
    for number, line in enumerate(sheet.lines):
        if number and not line.minor and sheet.lines[number - 1].minor:
            rows.append(r"\addlinespace")
        texts = [_entry(entry, line.minor, c >= sheet.labels) for c, entry in enumerate(line.entries)]
        rows.append(r"\quad " * line.minor + " & ".join(texts) + r" \\")
    columns = "l" * sheet.labels + "r" * (len(sheet.header) - sheet.labels)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escape(sheet.title)}. {escape(sheet.caption)}.}}",
        rf"\label{{tab:{label}}}",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {escape(' '.join(sheet.footnotes))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _entry(entry: Entry, minor: bool, figure: bool) -> str:
    text = escape(entry.text)
    if text and (minor or entry.bold):
        text = rf"{{\scriptsize {text}}}" if minor else rf"\textbf{{{text}}}"
    marks = rf"\textsuperscript{{{entry.marks}}}" if entry.marks else ""
    return marks + text if figure else text + marks
