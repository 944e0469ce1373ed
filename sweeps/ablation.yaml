title: What each change of dGSN-plus gives
scale: paper

fixed:
  model: dgsn-plus
  seed: [0, 1, 2]

# Each grid takes one change back, under a name that heads its row.
grids:
  - &rot {data: mnist-rot}
  - {<<: *rot, model.name: without centring, model.centred: false}
  - {<<: *rot, model.name: without corruption, model.corruption: none}
  - {<<: *rot, model.name: without the softmax, model.class_layer: rectifier, model.class_weight: 3}
  - {<<: *rot, model.name: without cost weights, model.generative_weight: 1, model.class_weight: 0.03}
  - {<<: *rot, model.name: without clipping, model.clip: 0}
  - {<<: *rot, model.name: without averaging, model.averaging: 0}
  - {<<: *rot, model.name: without lateral weights, model.laterals: false}

  - &noisy
    data: mnist-back-rand
    model.visible: clamped
    model.corruption: mask
    model.corruption_level: 0.5
    model.generative_weight: 30
  - {<<: *noisy, model.name: without centring, model.centred: false}
  - {<<: *noisy, model.name: without corruption, model.corruption: none}
  - {<<: *noisy, model.name: without the softmax, model.class_layer: rectifier, model.class_weight: 3}
  - {<<: *noisy, model.name: without cost weights, model.generative_weight: 1, model.class_weight: 0.03}
  - {<<: *noisy, model.name: without clipping, model.clip: 0}
  - {<<: *noisy, model.name: without averaging, model.averaging: 0}
  - {<<: *noisy, model.name: without lateral weights, model.laterals: false}

tables:
  ablation:
    number: Ablation
    title: Test error with one change taken back
    rows: model
    columns: data
    note: >-
      Nothing else is tuned again. Without cost weights, the cross-entropy keeps the factor 0.03 that makes it
      about as large as the paper's squared error.
