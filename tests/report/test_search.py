"""A search's trials lie on no grid."""

from denoiselab.report import figures


def test_a_search_has_one_table_of_its_settings_and_plots_with_dots_in_place_of_lines(made):
    drawn = {0.013: 7, 0.4: 9, 0.062: 3}
    trials = [made.trial(lr=lr, valid=error) for lr, error in drawn.items()]
    made.launch(trials[:2], searched=["model.lr"])
    made.launch(trials, searched=["model.lr"])
    assert [line[2] for line in made.lines("settings")] == ["lr=0.062", "lr=0.013", "lr=0.4"]
    made.launch([made.trial(width=width) for width in (8, 16)])
    assert figures.content(made.view("by-lr"), made.results)["dots"].all()
    assert not figures.content(made.view("by-width"), made.results)["dots"].any()
