# docs/report.md explains the keys. Margins on errors are in percentage points.
name: Paper B
citation: Zöhrer and Pernkopf, General Stochastic Networks for Classification, NIPS 2014

claims:
  dgsn-is-best:
    says: dGSN-3 beats all six baselines on every benchmark set but mnist-back-rand.
    sweep: dgsn-table1
    shown_in: table1
    contrasts:
      - data: [mnist-basic, mnist-rot, mnist-back-image, mnist-rot-back-image, rectangles, rectangles-image]
        of: {network: dGSN-3}
        than: &baselines {network: [SVM-rbf, SVM-poly, NNet, DBN-1, DBN-3, SAA-3]}

  dgsn-wins-without-noise:
    says: Without noise, dGSN-3 still beats every baseline on mnist-basic, and DBN-3 on mnist-rot.
    sweep: dgsn-table1
    shown_in: no-noise
    contrasts:
      - {data: mnist-basic, of: {network: dGSN-3}, than: *baselines}
      - {data: mnist-rot, of: {network: dGSN-3}, than: {network: DBN-3}}

  annealing-is-best:
    says: Annealing λ to 0.01 is the best schedule on all three sets.
    sweep: dgsn-lambda
    shown_in: figure5
    contrasts:
      - data: &three [mnist-basic, mnist-rot, mnist-back-image]
        of: {model.lambda_schedule: annealed, model.lambda_end: 0.01}
        than: {model.lambda_schedule: [annealed, static]}

  more-walkbacks-do-not-help:
    says: More than K = 2d walkbacks do not help (by as much as 0.25 points).
    sweep: dgsn-walkback
    shown_in: figure6
    contrasts:
      - {data: *three, of: {model.walkbacks: 6}, than: {model.walkbacks: {above: 6}}, margin: 0.25}

  noise-of-a-tenth-is-best:
    says: σ = 0.1 is the best level of noise on all three sets.
    sweep: dgsn-noise
    shown_in: figure7
    contrasts:
      - {data: *three, of: {model.sigma: 0.1}}
