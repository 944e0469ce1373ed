# @package model
# `X or auto` is X on the papers' data, and elsewhere follows the data (docs/defaults.md).
preset: auto  # paper: X everywhere
family: svm
kernel: ???   # rbf: exp(-gamma |x - y|²); poly: (gamma x·y + coef0)^degree
C: 10.0
gamma: 0.02 or auto
degree: 3
coef0: 1.0
refit: false  # true fits again on train plus validation before the test, as the 2007 benchmark did
