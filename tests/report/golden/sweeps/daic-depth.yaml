title: Depth
grids:
  - {data: mnist-rot, model: sdaic, model.depth: [1, 2, 3], model.lr: [0.01, 0.025]}
tables:
  depth: {number: Depth series, title: Test error against depth, published: "larochelle2009, depth"}
