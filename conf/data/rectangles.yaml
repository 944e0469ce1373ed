# Is the outlined rectangle wide or tall?
name: rectangles
source: original  # or rebuilt, which needs no download
train_rows: null  # keep the first N rows of a split; null keeps all
valid_rows: null
test_rows: null
labelled_rows: null  # only N training rows, drawn by the seed, keep their labels
unlabelled: use  # or ignore
