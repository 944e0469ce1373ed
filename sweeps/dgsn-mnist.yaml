title: "Paper B, table 2: full MNIST"
scale: paper

grids:
  - data: mnist
    model: dgsn
    model.visible: [fed-back, clamped]
    model.validate_every: 5
    seed: [0, 1, 2]

tables:
  table2:
    number: Table 2
    title: Test error on permutation-invariant MNIST
    rows: network
    columns: data
    published: zoehrer2014, table 2
    quote: true
