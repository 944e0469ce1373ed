title: Every table and figure of both papers
scale: paper

include:
  - daic-table1
  - daic-depth
  - daic-filters
  - daic-probe
  - dgsn-lambda
  - dgsn-walkback
  - dgsn-noise
  - dgsn-size
  - dgsn-table1
  - dgsn-mnist
