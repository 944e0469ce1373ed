title: Benchmark
grids:
  - {data: [mnist-basic, mnist-rot], model: svm-rbf, model.C: [1, 10]}
  - {data: [mnist-basic, mnist-rot], model: dgsn, model.visible: [fed-back, clamped], seed: [0, 1, 2]}
tables:
  table1: {number: Table 1, title: Test error on the benchmark, published: "zoehrer2014, table 1"}
