# Digits on uniform noise.
name: mnist-back-rand
source: original  # or rebuilt
train_rows: null  # keep the first N rows of a split; null keeps all
valid_rows: null
test_rows: null
labelled_rows: null  # only N training rows, drawn by the seed, keep their labels
unlabelled: use  # or ignore
