title: "Paper A, table 1: stacks on rotated digits and OCR letters"
scale: paper

grids:
  - data: mnist-rot
    model: svm-rbf
    model.gamma: [0.008, 0.015, 0.03, 0.06]
    model.C: [1, 10, 100]
  - &digits
    data: mnist-rot
    model: [dbn, sda]
    model.depth: 3
    model.width: [1000, 2000]
    model.alpha: [0.1, 0.25]
    model.pretrain_epochs: [50, 150]
    model.pretrain_lr: [0.00025, 0.0005, 0.001]
    model.finetune_batch_size: 10
    model.lr: [0.05, 0.1, 0.15]
    model.epochs: 60
    model.patience: 60  # high rates start slowly and end best
  - {<<: *digits, model.depth: 6, model.pretrain_epochs: 150}
  - {<<: *digits, model.depth: 6, model.pretrain_epochs: 150, model: sda, model.global_epochs: 15}
  - {<<: *digits, model: sdaic, model.width: 1000}

  - data: ocr-letters
    data.fold: [1, 2, 3, 4, 5]
    model: svm-rbf
    model.gamma: [0.025, 0.05, 0.1]
    model.C: [1, 4, 16]
  - &letters
    data: ocr-letters
    data.fold: [1, 2, 3, 4, 5]
    model: [dbn, sda]
    model.depth: 3
    model.width: [1000, 2000]
    model.alpha: [0.1, 0.25]
    model.pretrain_epochs: [15, 40]
    model.pretrain_lr: [0.0005, 0.001, 0.002]
    model.lr: [0.005, 0.01, 0.025]
    model.epochs: 60
  - {<<: *letters, model.depth: 6, model.pretrain_epochs: 40}
  - {<<: *letters, model.depth: 6, model.pretrain_epochs: 40, model: sda, model.global_epochs: 4}
  - {<<: *letters, model: sdaic, model.width: 1000}

tables:
  table1:
    number: Table 1
    title: Test error of stacked networks and an SVM
    published: larochelle2009, table 1
    note: >-
      Each fold of OCR letters is selected by itself. The paper's folds were not published, so only the
      pooled row compares strictly. "global" adds unsupervised fine-tuning of the whole stack.
