import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from report.checks import Parsed, check_links, compile_latex, needs
from report.made import Made, files_of, read_csv

from denoiselab.commands.report import publish
from denoiselab.errors import UserError
from denoiselab.report import figures
from denoiselab.report.declarations import parse_specs
from denoiselab.report.formats import latex
from denoiselab.report.keep import lean, selected_trials

NAMES = [
    "=1+1",
    "<b>",
    "50%_a",
    "[red]x[/blue]",
    r"$\nonsense$",
    "a|b",
    "_a_ *b*",
    "{{7*7}}",
    "é 数 &amp; ~^#",
]


def odd_names():
    made = Made()
    trials = [made.trial(name, name, source="file", kind=kind) for name in NAMES for kind in NAMES[3:5]]
    view = {"title": " ".join(NAMES), "note": " ".join(NAMES)}
    made.launch(trials, title="<b>", tables={"t": view}, figures={"f": view | {"x": "model.kind"}})
    return made.results


@pytest.fixture(scope="module")
def odd_report(tmp_path_factory):
    out = tmp_path_factory.mktemp("odd")
    publish(odd_names(), out, [])
    return out


def test_a_users_text_stays_text_in_the_page(odd_report):
    page = Parsed((odd_report / "index.html").read_text("utf-8"))
    assert set(NAMES) <= set(page.texts)


def test_a_users_text_stays_text_in_markdown(odd_report):
    html = (
        MarkdownIt("commonmark").enable("table").render((odd_report / "tables/mine/t.md").read_text("utf-8"))
    )
    assert {*NAMES, " ".join(NAMES)} <= set(Parsed(html).texts)


def test_a_users_text_is_no_formula_in_a_spreadsheet(odd_report):
    found = {row["data"] for row in read_csv(odd_report / "tables/mine/t.csv")}
    assert found == {"'=1+1", *NAMES[1:]}


def test_a_users_text_is_no_markup_in_the_terminal(odd_report, capsys):
    results = odd_names()
    results.manifests[0].tables["t"]["title"] = "wipe\x1b[2J"
    publish(results, shutil.copytree(odd_report, odd_report.with_name("terminal")), results.manifests)
    out = capsys.readouterr().out
    assert all(f"\n{name} " in out for name in NAMES)
    assert "\x1b" not in out


@needs("pdftotext")
def test_a_users_text_is_no_maths_in_a_figure(odd_report):
    text = subprocess.check_output(["pdftotext", odd_report / "figures/mine/f.pdf", "-"], text=True)
    assert text.count(r"$\nonsense$") > 2
    assert text.count("_a_ *b*") == 3  # the title, a panel and the legend


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("50%_a", r"50\%\_a"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("a---b", "a-{}-{}-b"),
        ("ö", r"\"{o}"),
    ],
)
def test_latex_escapes_what_it_would_interpret(text, escaped):
    assert latex.escape(text) == escaped


@needs("pdflatex")
def test_the_latex_compiles_with_booktabs_alone(odd_report, tmp_path):
    compile_latex(odd_report.rglob("*.tex"), tmp_path)


@needs("pdflatex")
def test_wide_and_long_tables_fit_an_articles_page(made, tmp_path):
    settings = {"pretrain_epochs": (10, 200), "pretrain_lr": (1e-5, 0.25), "decoder_bias": ("copy", "zero")}
    trials = [
        made.trial("sdaic", "mnist-rot-back-image", depth=depth, test=40.5, **dict(zip(settings, values)))
        for depth in range(1, 13)
        for values in zip(*settings.values())
    ]
    made.launch(trials)
    publish(made.results, tmp_path, [])
    assert not re.findall("Overfull.*|Float too large.*", compile_latex(tmp_path.rglob("*.tex"), tmp_path))


def test_the_page_asks_for_nothing_outside_itself_and_all_its_links_lead_somewhere(golden_report, odd_report):
    for folder in (golden_report, odd_report):
        check_links(folder)


@pytest.mark.parametrize("width", [60, 80, 100])
def test_a_wide_table_fits_the_terminal_with_every_figure_whole(made, tmp_path, capsys, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    trials = [
        made.trial("sda", "mnist-rot-back-image", depth=depth, test=40 + depth) for depth in range(1, 13)
    ]
    made.launch(trials, tables={"wide": {}})
    publish(made.results, tmp_path, made.results.manifests)
    table = capsys.readouterr().out.partition("Report:")[0]
    assert max(map(len, table.splitlines())) <= width
    assert re.findall(r"(\d\d)\.00", table) == [str(error) for error in range(41, 53)]


def test_a_half_finished_sweep_names_the_commands_for_the_rest(made, tmp_path, capsys):
    trials = [made.trial("sda", "mnist-rot"), made.trial("dbn", "mnist-rot", status="missing")]
    made.launch(trials, "daic-table1", filters=["data=mnist-rot", "tracking=none"])
    publish(made.results, tmp_path, made.results.manifests)
    page = Parsed((tmp_path / "index.html").read_text("utf-8")).texts
    assert {"not run", "denoiselab sweep daic-table1 data=mnist-rot", "denoiselab sweep daic-table1"} <= set(
        page
    )
    assert "To train the rest: denoiselab sweep daic-table1 data=mnist-rot" in capsys.readouterr().out


def test_only_a_changed_figure_is_drawn_again(made, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        figures, "draw", lambda _, title, x: drawn.append(title) or {"png": b"1", "pdf": b"2"}
    )
    made.launch([made.trial(width=1), made.trial(width=2)])
    for error in (5, 5, 6):
        made.trial(width=2, test=error)
        publish(made.results, tmp_path, [])
    assert drawn == ["Hidden units and the error"] * 2


def test_a_report_removes_its_stale_files_and_none_of_the_users(made, tmp_path):
    made.launch([made.trial()], tables={"old": {}})
    publish(made.results, tmp_path, [])
    (tmp_path / "tables/mine/notes.md").write_text("mine")
    made.launch([made.trial()], tables={"new": {}})
    publish(made.results, tmp_path, [])
    assert set(files_of(tmp_path / "tables/mine")) == {"new.md", "new.csv", "new.tex", "notes.md"}


def test_a_report_does_not_overwrite_another_page(made, tmp_path):
    (tmp_path / "index.html").write_text("my site")
    with pytest.raises(UserError, match="--out"):
        publish(made.results, tmp_path, [])
    assert (tmp_path / "index.html").read_text() == "my site"


@pytest.mark.parametrize(
    ("tables", "figures", "cause"),
    [
        ({"t": {"select": "test_error"}}, {}, "settings are chosen on a validation measure"),
        ({"t": {"colums": "model"}}, {}, "tables.t: there is no setting colums"),
        ({"t": {"rows": "width"}}, {}, "width is not data, model, network or a dotted setting"),
        ({"t": {"published": "nobody"}}, {}, "zoehrer2014, table 1"),
        ({"../t": {}}, {}, "names files"),
        ({"t": {}}, {"t": {"x": "model.lr"}}, "no other table or figure"),
        ({}, {"f": {}}, "figures.f: x is missing"),
    ],
)
def test_a_wrong_declaration_is_named(tables, figures, cause):
    with pytest.raises(UserError, match=cause):
        parse_specs(tables, figures)


def test_the_csv_has_the_quoted_rows_the_subset_and_the_cells_that_gave_way(made, tmp_path):
    small = made.trial("dgsn", "mnist", test=3, settings={"data.train_rows": 500})
    made.launch([small, made.trial("dgsn", "mnist", test=1)], "dgsn-mnist")
    publish(made.results, tmp_path, [])
    first, *quoted, last = read_csv(tmp_path / "tables/dgsn-mnist/table2.csv")
    assert (first["test_error"], first["size"], first["shown"]) == ("1", "full", "true")
    assert (last["test_error"], last["subset"], last["shown"]) == ("3", "train_rows 500", "false")
    assert {row["network"]: row["published"] for row in quoted}["DBM + dropout"] == "0.79"


@pytest.mark.parametrize("name", ["train", "daic-probe", "daic-table1"])
@pytest.mark.parametrize(
    "trial",
    [
        {"status": "missing"},
        {"status": "missing", "code": "older"},
        {"status": "diverged", "valid": None, "test": None, "loss": None},
        {"valid": None},
    ],
    ids=str,
)
def test_a_sweep_with_nothing_to_show_still_has_a_report(made, tmp_path, name, trial):
    made.launch([made.trial("sdaic", "ocr-letters/1", width=width, **trial) for width in (8, 1000)], name)
    publish(made.results, tmp_path, made.results.manifests)
    check_links(tmp_path)
    assert lean(made.results).records.keys() == made.results.records.keys()
    assert not selected_trials(made.results)
