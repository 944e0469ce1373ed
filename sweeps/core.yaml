# The fewest points of `papers` and `beyond` that give each claim a verdict, the most wanted first; some get more seeds.
# Every setting is stated, so that no change of a default orphans a finished run.
title: Every table of both papers at their own size, and dGSN-plus
scale: paper

include:
  - sweep: daic-table1
    grids:
      - &sdaic
        <<: &greedy
          model.width: 1000
          model.batch_size: 50
          model.alpha: 0.25
          model.masking: exact
          model.l1: 0
          model.init_gain: 1
          model.input_bias: zero
        data: mnist-rot
        model: sdaic
        model.depth: 3
        model.decoder_bias: copy
        model.pretrain_epochs: 150
        model.pretrain_lr: 0.0005
        model.global_epochs: 0
        model.global_lr: 0.0001
        model.finetune_batch_size: 10
        model.lr: [0.05, 0.1, 0.15]
        model.epochs: 60
        model.patience: 60  # high rates start slowly and end best
        model.validate_every: 1
        seed: [0, 1, 2]
      - {<<: *sdaic, model: [sda, dbn]}
      - &rbf
        data: mnist-rot
        model: svm-rbf
        model.gamma: [0.008, 0.015, 0.03, 0.06]
        model.C: [1, 10, 100]
        model.refit: false
  - sweep: daic-depth
    grids:
      - {<<: *sdaic, model.depth: [1, 2, 3]}
  - sweep: daic-table1
    grids:
      - {<<: *sdaic, model: [sda, dbn], model.depth: 6}
      - {<<: *sdaic, model: sda, model.depth: 6, model.global_epochs: 15}
      - &letters
        <<: *sdaic
        data: ocr-letters
        data.fold: [1, 2, 3, 4, 5]
        model: [sdaic, sda, dbn]
        model.pretrain_epochs: 40
        model.pretrain_lr: 0.001
        model.finetune_batch_size: 50
        model.lr: [0.01, 0.025]
        model.patience: 30
        seed: 0
      - {<<: *letters, model: [sda, dbn], model.depth: 6}
      - {<<: *letters, model: sda, model.depth: 6, model.global_epochs: 4}
      - {<<: *rbf, data: ocr-letters, data.fold: [1, 2, 3, 4, 5], model.gamma: [0.025, 0.05, 0.1], model.C: [1, 4, 16]}

  - sweep: dgsn-table1
    grids:
      - &dgsn
        data: [mnist-basic, mnist-rot, rectangles]
        model: dgsn
        model.width: 1000
        model.depth: 3
        model.walkbacks: 6
        model.sigma: 0.1
        model.class_sigma: 0
        model.class_gradient: rectified
        model.visible: fed-back
        model.unit: one-path
        model.init_scale: 0.01
        model.lambda_schedule: annealed
        model.lambda_end: 0.0066
        model.lr: 0.1
        model.lr_decay: 0.99
        model.momentum: 0.9
        model.batch_size: 100
        model.epochs: 500
        model.validate_every: 5
      - {<<: *dgsn, data: rectangles, seed: [1, 2]}  # the cheapest measure of how runs vary
      - &backgrounds
        <<: *dgsn
        data: [mnist-back-rand, mnist-back-image, mnist-rot-back-image, rectangles-image]
        model.visible: clamped
      - {<<: *dgsn, data: [mnist-basic, mnist-rot], model.width: 2000, model.sigma: [0.1, 0]}

  - sweep: beyond
    grids:
      - &plus
        <<: *dgsn
        data: [mnist-basic, mnist-rot]
        model: dgsn-plus
        model.centred: true
        model.corruption: gaussian
        model.corruption_level: 0.3
        model.sigma: 0.2
        model.laterals: true
        model.class_layer: rectifier
        model.generative_weight: 10
        model.class_weight: 3
        model.clip: 0.5
        model.averaging: 0.1
        model.pseudo_label_weight: 0
        model.lr_decay: 0.995
        model.validate_every: 10
        seed: [0, 1, 2]
      - {<<: *plus, data: mnist-rot, model.laterals: false, seed: 0}
      - {<<: *plus, data: rectangles, seed: 0}
      - &long {<<: *plus, data: mnist, model.epochs: 250, model.lr_decay: 0.99, seed: 0}
      - <<: [&softmax {model.class_layer: softmax, model.class_weight: 0.1}, *long]
        data: ocr-letters
        model.corruption_level: [0.15, 0.25]
      - &photos
        <<: *plus
        data: [mnist-back-image, mnist-rot-back-image]
        model.visible: clamped
        model.corruption: mask
        model.corruption_level: 0.25
        seed: 0
      - &noise {<<: *photos, data: [mnist-back-rand, rectangles-image], model.corruption_level: 0.5, model.generative_weight: 30}
      - {<<: [*softmax, *photos]}
      - {<<: [*softmax, *noise]}

  - sweep: dgsn-table1
    grids:
      - &refitted {<<: *rbf, data: [mnist-basic, mnist-rot, mnist-back-rand, mnist-back-image], model.refit: true}
      - {<<: *refitted, data: mnist-rot-back-image, model.gamma: [0.004, 0.008, 0.015, 0.03]}
      - {<<: *refitted, data: [rectangles, rectangles-image], model.gamma: [0.03, 0.06, 0.12], model.C: [0.3, 1, 10]}
      - &poly
        <<: *refitted
        data: [mnist-basic, mnist-rot, mnist-back-rand]
        model: svm-poly
        model.degree: [2, 3, 5, 8]
        model.coef0: 1
        model.gamma: 0.01
        model.C: [0.1, 1, 10]
      - <<: *poly
        data: [mnist-back-image, mnist-rot-back-image, rectangles, rectangles-image]
        model.C: [0.01, 0.1, 1, 10]
      - &mlp
        <<: &baseline
          <<: *greedy
          data:
            - mnist-basic
            - mnist-rot
            - mnist-back-rand
            - mnist-back-image
            - mnist-rot-back-image
            - rectangles
            - rectangles-image
          model.alpha: 0
          model.finetune_batch_size: 50
          model.patience: 30
          model.validate_every: 1
        model: mlp
        model.depth: 1
        model.width: [250, 700]
        model.lr: [0.001, 0.003, 0.01, 0.025, 0.05]
        model.epochs: 100
      - {<<: *mlp, data: rectangles, model.lr: [0.1, 0.2]}
      - {<<: *mlp, data: rectangles-image, model.lr: 0.0003}
      - &stacks
        <<: *baseline
        model: [saa, dbn]
        model.depth: 3
        model.decoder_bias: copy
        model.pretrain_epochs: 50
        model.pretrain_lr: [0.00005, 0.0002, 0.0005, 0.002, 0.005]
        model.global_epochs: 0
        model.lr: [0.003, 0.01, 0.025, 0.05]
        model.epochs: 60
      - &shallow {<<: *stacks, model: dbn, model.depth: 1, model.width: 2000}
      - {<<: [&faster {data: rectangles, model.pretrain_lr: [0.01, 0.02]}, *shallow]}
      - {<<: [*faster, *stacks], model: dbn}

  - sweep: daic-filters
    grids:
      - <<: *greedy
        data: ocr-letters
        model: probe
        model.module: daic
        model.batch_size: 1
        model.pretrain_epochs: 78
        model.pretrain_lr: 0.005
        model.l1: 0.0001
        seed: [0, 1]
  - sweep: daic-probe
    grids:
      - &probes
        <<: *greedy
        data: mnist-rot
        model: probe
        model.module: [rbm, srbm, da, da-settling, daic]
        model.iterations: 10
        model.width: [500, 750, 1000, 1500, 2000]
        model.pretrain_epochs: 50
        model.pretrain_lr: [0.001, 0.003, 0.01]
      - {<<: *probes, data: ocr-letters, model.width: [250, 500, 750, 1000], model.pretrain_epochs: 15}
      - {<<: *probes, model.module: [da, daic], model.width: 500, seed: [1, 2]}
      - &sparse
        <<: *probes
        model.module: [da, daic]
        model.batch_size: 4
        model.pretrain_epochs: 15
        model.pretrain_lr: [0.03, 0.05, 0.07, 0.1]
      - {<<: *sparse, data: ocr-letters, model.width: [250, 500, 750, 1000], model.pretrain_epochs: 5}

  - sweep: dgsn-noise
    grids:
      - &figures {<<: *dgsn, data: mnist-rot, model.width: 2000, model.sigma: [0, 0.05, 0.1, 0.2]}
  - sweep: dgsn-lambda
    grids:
      - {<<: *figures, model.sigma: 0.1, model.lambda_schedule: [annealed, static], model.lambda_end: [0.01, 0.5]}
  - sweep: dgsn-walkback
    grids:
      - {<<: *figures, model.sigma: 0.1, model.walkbacks: [6, 9]}
  - sweep: dgsn-size
    grids:
      - {<<: *dgsn, model.depth: [1, 2, 3]}
      - {<<: *backgrounds, model.depth: [1, 2, 3]}
  - sweep: dgsn-mnist
    grids:
      - {<<: *dgsn, data: mnist, model.width: 2000}
