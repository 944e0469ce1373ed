"""From the table of trials to the page. commands/report.py is the way in.

1. `trials` takes `Results.planned()`, a row for each trial, and marks which rows may be compared.
2. `sections` makes a `View` of each table and figure that a sweep declares; `declarations` has the schemas.
3. `cells` fills a view: it groups the rows, and `select` ranks each group's settings on validation data.
4. `verdicts` judges the claims on those cells, with the uncertainty from `intervals`.
5. `tables` pivots the cells into text, `figures` draws them, and `writing` saves both through `formats`.

In this package, a setting is also a whole choice of values: what the seeds of a trial share (`setting_id`).
"""
