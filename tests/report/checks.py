"""Checks of a report's folder, for made-up results and for our own."""

import os
import re
import shutil
import subprocess
import threading
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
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


# Frames of the same origin can look into the page, which runs no script of its own.
INSPECTOR = """<link rel="icon" href="data:,"><script>
function inspect(frame) {
  const page = frame.contentDocument, view = frame.contentWindow, faults = [];
  const inView = box => box.width > 0 && box.bottom > 0 && box.top < view.innerHeight;
  for (const link of page.querySelectorAll('a[href^="#"]')) {
    if (link.closest('nav') && !link.getBoundingClientRect().width) faults.push('hidden ' + link.hash);
    link.click();
    const target = page.querySelector(':target');
    if (!target || !inView(target.getBoundingClientRect())) faults.push('dead ' + link.hash);
  }
  for (const image of page.images) if (!image.naturalWidth) faults.push('broken ' + image.alt);
  if (page.documentElement.scrollWidth > view.innerWidth) faults.push('too wide');
  if (view.performance.getEntriesByType('resource').length) faults.push('requests');
  page.querySelector('.sheet button').click();
  if (!page.querySelector(':popover-open pre')) faults.push('no command');
  frame.replaceWith(`at ${frame.width}: ${faults.join(', ') || 'fine'};`);
}</script>
<iframe src="index.html" width="1400" height="900" onload="inspect(this)"></iframe>
<iframe src="index.html" width="800" height="900" onload="inspect(this)"></iframe>"""


def inspect_in_a_browser(page, folder):
    """What is wrong at each width."""
    shutil.copy(page, folder)
    (folder / "inspector.html").write_text(INSPECTOR)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"--user-data-dir={folder}/profile"]
    if os.geteuid() == 0:  # it refuses root otherwise
        flags.append("--no-sandbox")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = ["chromium", *flags, "--dump-dom", f"http://127.0.0.1:{server.server_port}/inspector.html"]
        try:
            dom = subprocess.run(command, capture_output=True, text=True, timeout=180).stdout
        finally:
            server.shutdown()
    return dict(re.findall(r"at (\d+): (.*?);", dom))
