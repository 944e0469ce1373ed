"""The bundle holds made-up figures, in the stored format as it was first written, and is never made anew.

After a wanted change to the report, copy the new tables/ into golden/report, and read the difference.
"""

from pathlib import Path

from report.made import files_of, read_csv

EXPECTED = Path(__file__).parent / "golden" / "report"


def test_the_fixed_bundle_gives_the_golden_report(golden_report):
    found = files_of(golden_report)
    texts = {name: text.decode() for name, text in found.items() if name.startswith("tables/")}
    assert texts == {name: text.decode() for name, text in files_of(EXPECTED).items()}
    figures = ["dgsn-noise/figure7", "inputs"]
    assert set(found) - set(texts) == {"index.html", "claims.md", "claims.csv"} | {
        f"figures/{name}.{suffix}" for name in figures for suffix in ("png", "pdf")
    }


def test_the_golden_report_agrees_with_a_calculation_by_hand(golden_report):
    # The better setting's three seeds have test errors 2.0, 2.5 and 3.0, on 1,000 rows.
    row = read_csv(golden_report / "tables/dgsn-table1/table1.csv")[1]
    assert (row["network"], row["chosen"], row["seeds"]) == ("dGSN-3", "visible=fed-back", "3")
    assert [float(row[name]) for name in ("test_error", "sd", "published")] == [2.5, 0.5, 2.4]
    assert round(float(row["interval"]), 4) == 0.9677  # 1.96 sqrt(2.5 x 97.5 / 1000)
