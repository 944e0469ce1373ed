# Your own data: .csv, .tsv, .parquet, .npz, .amat (each also as .gz), or a folder of IDX files.
name: file
source: file
path: null
valid_path: null  # null: take valid_share of each class from `path`
test_path: null
valid_share: 0.15
test_share: 0.15
split_seed: 0
image_shape: null  # [height, width], if the features are pixels, row by row

label: null  # a column's name; null is the last column
minus_one: null  # class: the label -1 is a class, although it is far more common than the others
drop: []  # columns that are neither features nor the label
separator: null  # comma, semicolon, tab or one character; null: tab for .tsv, else comma
decimal: point  # or comma
encoding: utf-8
skip_rows: 0  # rows above the header
header: null  # false: there is none; true: there is one, even though it looks like data

train_rows: null  # keep the first N rows of a split; null keeps all
valid_rows: null
test_rows: null
