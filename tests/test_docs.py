"""Every bash and python block of the README and the docs runs, in order, in an empty folder for each page.

A block under a line such as `conf/model/mine.yaml`: is saved as that file. What needs a cluster, a download
or hours stands in text blocks.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_wine

from denoiselab.cli import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:`([\w./-]+\.\w+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.M | re.S)
RUNNABLE = [page for page in PAGES if re.search("^```(bash|python)$", page.read_text(), re.M)]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for variable in ("DENOISELAB_HOME", "DENOISELAB_DATA"):
        environment.pop(variable, None)

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}\n{done.stderr}"

    program = ""  # Python blocks with no bash between them are one program
    for file, language, text in [*BLOCK.findall(page.read_text()), ("", "bash", "")]:
        if file:
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_text(text)
        elif language == "python":
            program += text
        elif language == "bash":
            if program:
                run(sys.executable, "-c", program)
            program = ""
            run("bash", "-euo", "pipefail", "-c", with_this_environment(text))


def with_this_environment(script):
    """`make` uses the Makefile, this installation and a corner of the grid. `make test` is running."""
    make = ["make", "-f", ROOT / "Makefile", "-o", "install", f"BIN={Path(sys.executable).parent}"]
    make.append("ARGS=seed=0 model.width=64 data=digits")
    script = re.sub(r"^(make test|source \.venv/bin/activate)\b.*$", "", script, flags=re.M)
    return re.sub("^make", shlex.join(map(str, make)), script, flags=re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def commands_in_text_blocks():
    texts = [text for page in PAGES for _, kind, text in BLOCK.findall(page.read_text()) if kind == "text"]
    lines = [line for text in texts for line in text.splitlines() if line.startswith("denoiselab ")]
    return sorted({shlex.join(shlex.split(line, comments=True)[1:]) for line in lines if "[" not in line})


@pytest.mark.parametrize("command", commands_in_text_blocks())
def test_a_command_too_long_to_run_here_is_still_understood(command, cli, tmp_path, monkeypatch):
    argv = shlex.split(command)
    assert parse(argv).command == argv[0]
    if argv[0] in ("train", "sweep"):
        monkeypatch.chdir(tmp_path)
        load_wine(as_frame=True).frame.to_csv("mine.csv")
        assert " trials, 0 done" in cli(*argv, "--dry-run").out
