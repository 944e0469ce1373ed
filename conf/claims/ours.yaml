# Our own sweeps, which the report sets after the papers'. docs/report.md explains the keys.
name: Beyond the papers
sweeps: [beyond, ablation, readings]

full_size:
  - requires: {model.width: {at_least: 1000}}
  - where: {model.variant: dgsn-plus, model.family: dgsn}
    requires: {model.epochs: {at_least: 150}}
  - where: {model: dgsn}
    requires: {model.epochs: {at_least: 500}}
  - where: {model: sdaic}
    requires: {model.pretrain_epochs: {at_least: 50}, model.epochs: {at_least: 40}}
