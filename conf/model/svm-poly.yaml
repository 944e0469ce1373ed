# A support vector machine with a polynomial kernel.
defaults:
  - base/svm
  - _self_

name: svm-poly
kernel: poly
gamma: 0.02 or auto*0.2
