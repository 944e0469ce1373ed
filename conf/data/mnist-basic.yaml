# MNIST with 10,000 training and 50,000 test images, as in the 2007 benchmark.
name: mnist-basic
source: original
train_rows: null  # keep the first N rows of a split; null keeps all
valid_rows: null
test_rows: null
labelled_rows: null  # only N training rows, drawn by the seed, keep their labels
unlabelled: use  # or ignore
