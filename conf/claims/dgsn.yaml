# docs/report.md explains the keys. Margins on errors are in percentage points.
name: Paper B
citation: Zöhrer and Pernkopf, General Stochastic Networks for Classification, NIPS 2014
sweeps: [dgsn-lambda, dgsn-walkback, dgsn-noise, dgsn-size, dgsn-table1, dgsn-mnist]

# The paper searched widths of 1000 to 3000. It quotes its baselines, so their sizes are our choice.
full_size:
  - where: {model.family: dgsn}
    requires: {model.width: {at_least: 1000}, model.epochs: {at_least: 500}}
  - where: {model: mlp}
    requires: {model.width: {at_least: 250}, model.epochs: {at_least: 100}}
  - where: {model: [dbn, saa]}
    requires: {model.width: {at_least: 1000}, model.pretrain_epochs: {at_least: 50}, model.epochs: {at_least: 40}}

claims:
  dgsn-is-best:
    title: dGSN-3 beats the baselines
    says: dGSN-3 beats all six baselines on every benchmark set but mnist-back-rand.
    sweep: dgsn-table1
    shown_in: table1
    contrasts:
      - data: [mnist-basic, mnist-rot, mnist-back-image, mnist-rot-back-image, rectangles, rectangles-image]
        of: {network: dGSN-3}
        than: &baselines {network: [SVM-rbf, SVM-poly, NNet, DBN-1, DBN-3, SAA-3]}

  dbn-wins-on-random-backgrounds:
    title: DBN-3 wins on random backgrounds
    says: On mnist-back-rand, DBN-3 beats dGSN-3, which still beats the other five baselines.
    sweep: dgsn-table1
    shown_in: table1
    contrasts:
      - {data: mnist-back-rand, of: {network: DBN-3}, than: {network: dGSN-3}}
      - {data: mnist-back-rand, of: {network: dGSN-3}, than: {network: [SVM-rbf, SVM-poly, NNet, DBN-1, SAA-3]}}

  dgsn-wins-without-noise:
    title: dGSN-3 wins without noise
    says: Without noise, dGSN-3 still beats every baseline on mnist-basic, and DBN-3 on mnist-rot.
    sweep: dgsn-table1
    shown_in: no-noise
    contrasts:
      - {data: mnist-basic, of: {network: dGSN-3}, than: *baselines}
      - {data: mnist-rot, of: {network: dGSN-3}, than: {network: DBN-3}}

  annealing-is-best:
    title: Annealing λ is best
    says: Annealing λ to 0.01 is the best schedule on all three sets.
    sweep: dgsn-lambda
    shown_in: figure5
    contrasts:
      - data: &three [mnist-basic, mnist-rot, mnist-back-image]
        of: {model.lambda_schedule: annealed, model.lambda_end: 0.01}
        than: {model.lambda_schedule: [annealed, static]}

  more-walkbacks-do-not-help:
    title: More walkbacks do not help
    says: More than K = 2d walkbacks do not help (by as much as 0.25 points).
    sweep: dgsn-walkback
    shown_in: figure6
    contrasts:
      - {data: *three, of: {model.walkbacks: 6}, than: {model.walkbacks: {above: 6}}, margin: 0.25}

  noise-of-a-tenth-is-best:
    title: σ = 0.1 is best
    says: σ = 0.1 is the best level of noise on all three sets.
    sweep: dgsn-noise
    shown_in: figure7
    contrasts:
      - {data: *three, of: {model.sigma: 0.1}}

  three-layers-are-best:
    title: Three layers are best for the dGSN
    says: dGSN-3 beats dGSN-1, and dGSN-2 at each width, on the benchmark's sets.
    sweep: dgsn-size
    shown_in: size
    contrasts:
      - {of: {network: dGSN-3}, than: {network: dGSN-1}}
      - {of: {network: dGSN-3}, than: {network: dGSN-2}, each: model.width}

  dgsn-rivals-dropout-on-mnist:
    title: dGSN-3 rivals dropout on MNIST
    says: On full MNIST, dGSN-3 is as good as a rectifier network with dropout (within 0.25 points of its 1.05).
    sweep: dgsn-mnist
    shown_in: table2
    bounds:
      - {data: mnist, measure: test_error, is: lower, than: 1.3}
