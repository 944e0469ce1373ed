"""Checks of a report's folder, for made-up results and for our own."""

import re
import shutil
import subprocess
from html.parser import HTMLParser
from urllib.parse import unquote

import pytest


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program} on the PATH")


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.texts, self.tags = [], []
        self.feed(html)

    def handle_data(self, data):
        self.texts.append(data.strip())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


def check_links(folder):
    html = (folder / "index.html").read_text("utf-8")
    attributes = [attributes for _, attributes in Parsed(html).tags]
    ids = [a["id"] for a in attributes if "id" in a]
    links = {unquote(a["href"]) for a in attributes if not a.get("href", "data:").startswith("data:")}
    files = {str(path.relative_to(folder)) for path in folder.glob("[tf]*/**/*.*")}
    assert len(ids) == len(set(ids))
    assert {a["popovertarget"] for a in attributes if "popovertarget" in a} <= set(ids)
    assert all(link[1:] in ids if link[0] == "#" else (folder / link).is_file() for link in links)
    assert files <= links
    assert all(a["src"].startswith("data:") for a in attributes if "src" in a)
    assert not re.search(r"url\(|@import|<script", html)


def compile_latex(files, folder):
    """Returns the log."""
    tables = [path.read_text("ascii") + r"\clearpage" for path in files]
    head = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (folder / "all.tex").write_text("\n".join([head, *tables, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "all.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert tables
    assert done.returncode == 0, done.stdout[-1500:]
    return done.stdout
