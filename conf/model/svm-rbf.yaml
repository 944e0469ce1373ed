# A support vector machine with a Gaussian kernel.
defaults:
  - base/svm
  - _self_

name: svm-rbf
kernel: rbf
