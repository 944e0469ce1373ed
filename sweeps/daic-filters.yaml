title: "Paper A, figures 3 to 5: what one DA-IC learns from OCR letters"
scale: paper

grids:
  - data: ocr-letters
    model: probe
    model.module: daic
    model.width: 1000
    model.batch_size: 1
    model.pretrain_epochs: 78  # 2.5 million updates
    model.pretrain_lr: 0.005
    model.alpha: 0.25
    model.l1: 0.0001

tables:
  laterals:
    title: The lateral weights V
    note: Linked pairs are the 50 pairs of units with the most positive, or the most negative, weights.
    measures:
      - v_diagonal_positive
      - v_diagonal_dominant
      - linked_positive_similarity
      - linked_negative_similarity
      - linked_all_similarity
      - linked_positive_coactivity
      - linked_negative_coactivity
      - linked_all_coactivity

figures:
  figure3:
    title: Filters, and the pairs that V links most strongly
    pictures: [filters, pairs-positive, pairs-negative]
  figure4:
    title: Sample letters
    pictures: [inputs]
  figure5:
    title: Two filters that inhibit each other
    pictures: [inhibition]
    measures: [inhibition_first_before, inhibition_first_after, inhibition_second_before, inhibition_second_after]
