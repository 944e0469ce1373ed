title: dGSN-plus, its ablation and the open readings, with narrow networks and short schedules
scale: reduced

include: [beyond, ablation, readings]

changes:
  - set: {data.source: rebuilt, seed: 0, model.preset: paper}
  - set: {model.width: 256, model.epochs: 50, model.lr_decay: 0.98}
  - where: {sweep: [beyond, ablation]}  # short runs need a faster rate and less noise
    set: {model.sigma: 0.15, model.lambda_end: 0.1, model.lr: 0.3, model.validate_every: 5}
  - where: {sweep: beyond}
    set: {model.class_layer: softmax, model.class_weight: 0.2, model.clip: 0.25}
  - where: {sweep: beyond, model.corruption: mask}
    set: {model.generative_weight: 30}
  - where: {data: [mnist, ocr-letters]}  # several times the rows
    set: {model.epochs: 15, model.lr_decay: 0.95}
  - where: {data: rectangles}  # a tenth of the rows
    set: {model.epochs: 200, model.lr_decay: 0.995}
  - where: {model: dgsn}
    set: {model.init_scale: 0.03, model.lr: 0.2, model.lambda_end: 0.01}
  - where: {model: dgsn, data: [mnist-rot, mnist-back-rand]}
    set: {model.epochs: 25, model.lr_decay: 0.95}
  - where: {model: dgsn, data: rectangles}
    set: {model.epochs: 100, model.lr_decay: 0.99}
  - where: {model: sdaic}
    set: {model.pretrain_epochs: 15, model.pretrain_lr: 0.002, model.epochs: 20}
