title: "Paper B, table 1: the dGSN and six baselines on the 2007 benchmark"
scale: paper

grids:
  - &rbf
    data: [mnist-basic, mnist-rot, mnist-back-rand, mnist-back-image]
    model: svm-rbf
    model.gamma: [0.008, 0.015, 0.03, 0.06]
    model.C: [1, 10, 100]
    model.refit: true
  - {<<: *rbf, data: mnist-rot-back-image, model.gamma: [0.004, 0.008, 0.015, 0.03]}
  - {<<: *rbf, data: [rectangles, rectangles-image], model.gamma: [0.03, 0.06, 0.12], model.C: [0.3, 1, 10]}
  - &poly
    data: [mnist-basic, mnist-rot, mnist-back-rand]
    model: svm-poly
    model.degree: [2, 3, 5, 8]
    model.gamma: 0.01
    model.C: [0.1, 1, 10]
    model.refit: true
  - <<: *poly
    data: [mnist-back-image, mnist-rot-back-image, rectangles, rectangles-image]
    model.C: [0.01, 0.1, 1, 10]
  - &mlp
    data: &benchmark
      - mnist-basic
      - mnist-rot
      - mnist-back-rand
      - mnist-back-image
      - mnist-rot-back-image
      - rectangles
      - rectangles-image
    model: mlp
    model.width: [250, 700]
    model.lr: [0.001, 0.003, 0.01, 0.025, 0.05]
    model.epochs: 100
    seed: [0, 1, 2]
  - {<<: *mlp, data: rectangles, model.lr: [0.1, 0.2]}
  - {<<: *mlp, data: rectangles-image, model.lr: 0.0003}
  - &stacks
    data: *benchmark
    model: dbn
    model.depth: 1
    model.width: 2000
    model.pretrain_epochs: 50
    model.pretrain_lr: [0.00005, 0.0002, 0.0005, 0.002, 0.005]
    model.lr: [0.003, 0.01, 0.025, 0.05]
    model.epochs: 60
    seed: [0, 1, 2]
  - &deep {<<: *stacks, model: [saa, dbn], model.depth: 3, model.width: [1000, 2000]}
  - {<<: [&faster {data: rectangles, model.pretrain_lr: [0.01, 0.02]}, *stacks]}
  - {<<: [*faster, *deep], model: dbn}
  - &dgsn
    data: *benchmark
    model: dgsn
    model.visible: [fed-back, clamped]
    model.validate_every: 5
    seed: [0, 1, 2]
  - {<<: *dgsn, data: [mnist-basic, mnist-rot], model.visible: fed-back, model.sigma: 0}

tables:
  table1:
    number: Table 1
    title: Test error on the 2007 benchmark
    where: {model.sigma: {above: 0}}
    published: zoehrer2014, table 1
    note: >-
      The paper quotes its baselines from Larochelle et al. 2007; ours are trained here. The SVMs are
      fitted again on training plus validation rows after selection, as they were there.
  no-noise:
    number: Without noise
    title: The dGSN at σ = 0, beside the same baselines
    where: {data: [mnist-basic, mnist-rot], model.sigma: 0}
    published: ["zoehrer2014, no noise", "zoehrer2014, table 1"]
