title: Noise
grids:
  - {data: mnist-rot, model: dgsn, model.sigma: [0, 0.1, 0.2, 0.3]}
figures:
  figure7: {number: Figure 7, title: Error against the noise, x: model.sigma, measures: [test_error, valid_error]}
