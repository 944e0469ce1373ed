# Your own data: .csv, .tsv, .xlsx, .parquet, .npz, .amat (each also as .gz), or a folder of IDX files.
name: file
source: file
path: null
valid_path: null  # null: take valid_share of each class from `path`
test_path: null
unlabelled_path: null  # more rows, for the phases that need no labels
valid_share: 0.15
test_share: 0.15
split_seed: 0
folds: null  # N: all rows but the test rows form N folds, and a trial validates on fold seed % N
split: null  # ordered: validate and test on the last rows; random: as null, but never warn of time order
group: null  # a column, such as a patient's number: rows with one value in it stay in one split
image_shape: null  # [height, width], if the features are pixels, row by row

label: null  # a column's name; null is the one named label or target, else the last
minus_one: null  # what the label -1 means, where it is common: class, or unlabelled
drop: []  # columns that are neither features nor the label
categories: []  # columns whose numbers are codes, not amounts
separator: null  # comma, semicolon, tab or one character; null: as the file shows
decimal: null  # point or comma; null: as the file shows
encoding: utf-8
skip_rows: 0  # rows above the header, if they are not plainly a title
header: null  # false: there is none; true: there is one, even though it looks like data

train_rows: null  # keep the first N rows of a split; null keeps all
valid_rows: null
test_rows: null
labelled_rows: null  # only N training rows, drawn by the seed, keep their labels
unlabelled: use  # or ignore
