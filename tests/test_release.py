"""The version is stated in pyproject.toml, and everything else follows it."""

import tomllib
from importlib.metadata import version
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_the_command_states_the_installed_version(cli):
    result = cli("--version")
    assert (result.code, result.out) == (0, f"denoiselab {version('denoiselab')}\n")


def test_the_citation_and_the_changelog_are_of_this_release():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_bytes())
    assert (citation["version"], citation["license"]) == (PROJECT["version"], PROJECT["license"])
    assert f"\n## {PROJECT['version']}\n" in (ROOT / "CHANGELOG.md").read_text()
    readme = (ROOT / "README.md").read_text()
    assert [paper["title"] in readme for paper in citation["references"]] == [True, True]
