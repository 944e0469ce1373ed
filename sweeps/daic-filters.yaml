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
    number: Lateral weights
    title: Measures of V, behind figures 3 and 5
    note: Linked pairs are the 50 pairs of units with the most positive, or the most negative, weights.
      A unit is live unless L1 decay has blanked its filter.
    measures:
      - v_live_diagonal_positive
      - v_live_diagonal_dominant
      - linked_positive_similarity
      - linked_negative_similarity
      - linked_live_similarity
      - linked_positive_coactivity
      - linked_negative_coactivity
      - linked_live_coactivity

figures:
  figure3:
    number: Figure 3
    title: Filters, and the pairs that V links most strongly
    pictures: [filters, pairs-positive, pairs-negative]
  figure4:
    number: Figure 4
    title: Sample letters
    pictures: [inputs]
  figure5:
    number: Figure 5
    title: The clearest case of two filters that inhibit each other
    note: It is no typical case. The pair and the input are those, of all the most negatively linked pairs, where V parts two active units most.
    pictures: [inhibition]
    measures: [inhibition_first_before, inhibition_first_after, inhibition_second_before, inhibition_second_after]
