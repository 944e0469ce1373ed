title: "Paper B: the grid over width and depth"
scale: paper

fixed:
  model: dgsn
  model.walkbacks: 6
  model.validate_every: 5

grids:
  - &sizes
    data: [mnist-basic, mnist-rot, rectangles]
    model.depth: [1, 2, 3]
    model.width: [1000, 2000, 3000]
  - <<: *sizes
    data: [mnist-back-rand, mnist-back-image, mnist-rot-back-image, rectangles-image]
    model.visible: clamped

tables:
  size:
    number: Width and depth
    title: Test error of the grid that chose dGSN-3
    rows: [network, model.width]
    columns: data
    note: The top layer has one unit per class, so dGSN-1 has no width.
