"""From the table of trials to the report.

`trials` labels the rows of `Results.planned()`. `cells` groups them into the cells of a table or figure, in
which `select` picks the winner, and `sections` does so for every sweep. `tables` pivots the cells, `figures`
draws them, `verdicts` judges claims on them, and `writing` saves it all through `formats`.
"""
