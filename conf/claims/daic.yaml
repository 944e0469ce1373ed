# docs/report.md explains the keys. Margins on errors are in percentage points.
name: Paper A
citation: Larochelle, Erhan and Vincent, Deep Learning using Robust Interdependent Codes, AISTATS 2009
sweeps: [daic-table1, daic-depth, daic-filters, daic-probe]

# The widths are the paper's. It selects the training lengths on validation and prints no grid, so the
# shortest that count are our choice.
full_size:
  - where: {model.family: stack, data.name: mnist-rot}
    requires: {model.width: {at_least: 1000}, model.pretrain_epochs: {at_least: 50}, model.epochs: {at_least: 40}}
  - where: {model.family: stack, data.name: ocr-letters}
    requires: {model.width: {at_least: 1000}, model.pretrain_epochs: {at_least: 15}, model.epochs: {at_least: 20}}
  - where: {sweep: daic-filters}  # 2.5 million examples
    requires: {model.width: {at_least: 1000}, model.pretrain_epochs: {at_least: 78}}
  - where: {sweep: daic-probe, data.name: mnist-rot}
    requires: {model.width: [500, 750, 1000, 1500, 2000], model.pretrain_epochs: {at_least: 15}}
  - where: {sweep: daic-probe, data.name: ocr-letters}
    requires: {model.width: [250, 500, 750, 1000], model.pretrain_epochs: {at_least: 5}}

claims:
  sdaic-is-best:
    title: SDAIC-3 is best
    says: SDAIC-3 beats the SVM, DBN-3, SDA-3 and SDA-6 on rotated digits and on OCR letters.
    sweep: daic-table1
    shown_in: table1
    contrasts:
      - data: [mnist-rot, ocr-letters]
        of: {network: SDAIC-3}
        than: {network: [SVM-rbf, DBN-3, SDA-3, SDA-6]}

  sdaic-is-best-on-every-fold:
    title: SDAIC-3 is best on every fold
    says: SDAIC-3 beats them on every fold of OCR letters.
    sweep: daic-table1
    shown_in: table1
    contrasts:
      - data: [ocr-letters/1, ocr-letters/2, ocr-letters/3, ocr-letters/4, ocr-letters/5]
        of: {network: SDAIC-3}
        than: {network: [SVM-rbf, DBN-3, SDA-3, SDA-6]}

  capacity-is-not-the-cause:
    title: Capacity is not the cause
    says: "Capacity is not the cause: SDAIC-3 beats SDA-6, with or without global fine-tuning."
    sweep: daic-table1
    shown_in: table1
    contrasts:
      - data: [mnist-rot, ocr-letters]
        of: {network: SDAIC-3}
        than: {network: [SDA-6, SDA-6 global]}

  dbn-6-equals-sda-6:
    title: DBN-6 equals SDA-6
    says: DBN-6 does about as well as SDA-6 (within 0.5 points).
    sweep: daic-table1
    shown_in: table1
    contrasts:
      - data: [mnist-rot, ocr-letters]
        of: {network: DBN-6}
        is: equal
        than: {network: SDA-6}
        margin: 0.5

  depth-helps:
    title: Depth helps the SDAIC
    says: The SDAIC's error falls with each layer, from one to three.
    sweep: daic-depth
    shown_in: depth
    contrasts:
      - {data: mnist-rot, of: {network: SDAIC-2}, than: {network: SDAIC-1}}
      - {data: mnist-rot, of: {network: SDAIC-3}, than: {network: SDAIC-2}}

  diagonal-is-positive:
    title: V's diagonal is positive
    says: V's diagonal ends positive without being constrained to (for over 90 % of live units).
    sweep: daic-filters
    shown_in: laterals
    bounds:
      - {data: ocr-letters/1, measure: v_live_diagonal_positive, is: higher, than: 0.9, share_of: v_live_units}

  diagonal-dominates:
    title: V's diagonal dominates
    says: A unit's diagonal weight usually dominates its row and column (for over half of the live units).
    sweep: daic-filters
    shown_in: laterals
    bounds:
      - {data: ocr-letters/1, measure: v_live_diagonal_dominant, is: higher, than: 0.5, share_of: v_live_units}

  positive-links-join-similar-filters:
    title: Positive links join like filters
    says: Units with a positive lateral weight have filters that resemble each other.
    sweep: daic-filters
    shown_in: laterals
    bounds:
      - {data: ocr-letters/1, measure: linked_positive_similarity, is: higher, than: linked_live_similarity}

  negative-links-exclude:
    title: Negative links exclude
    says: Units with a negative lateral weight exclude each other.
    sweep: daic-filters
    shown_in: laterals
    bounds:
      - {data: ocr-letters/1, measure: linked_negative_coactivity, is: lower, than: linked_live_coactivity}

  codes-beat-rbm-and-da:
    title: DA-IC codes beat RBM and DA
    says: A linear classifier does better on DA-IC codes than on RBM or DA codes, bar 250 units on OCR letters.
    sweep: daic-probe
    shown_in: figure6
    contrasts:
      - data: [mnist-rot, ocr-letters/1]
        of: {network: DA-IC}
        than: {network: [RBM, DA]}
        each: model.width
        except: {data: ocr-letters/1, model.width: 250}

  codes-beat-settling:
    title: DA-IC codes beat settling
    says: On rotated digits, DA-IC codes also beat those of the SRBM and of DA-settling.
    sweep: daic-probe
    shown_in: figure6
    contrasts:
      - data: mnist-rot
        of: {network: DA-IC}
        than: {network: [SRBM, DA-settling]}
        each: model.width

  codes-equal-srbm-on-letters:
    title: DA-IC equals SRBM on letters
    says: On OCR letters, DA-IC codes do as well as the SRBM's (within 1 point).
    sweep: daic-probe
    shown_in: figure6
    contrasts:
      - data: ocr-letters/1
        of: {network: DA-IC}
        is: equal
        than: {network: SRBM}
        margin: 1
        each: model.width

  codes-are-less-correlated:
    title: DA-IC codes are less correlated
    says: On rotated digits, DA-IC code units are less correlated than DA code units.
    sweep: daic-probe
    shown_in: figure7
    contrasts:
      - {data: mnist-rot, of: {network: DA-IC}, than: {network: DA}, across: model.width}
