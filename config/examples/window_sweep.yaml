# Select the warping window on the training set, and measure its accuracy once on the test set.
output: results/window_sweep
seed: 1
datasets:
  train: {generate: cbf, count: 30, length: 128}
  test: {generate: cbf, count: 300, length: 128, seed: 2} # with one seed, both would start with the same records
analyses:
  # The leave-one-out accuracy of some windows on the training set: summary.tsv, and a curve in the report.
  windows: {kind: dtw, query: train, znorm: true, neighbors: 1, sweep: {window: [0, "2%", "5%", "10%", "20%"]}}
  # The best of all windows by the same criterion, applied to the test set: accuracy.tsv and predictions.tsv.
  held_out: {kind: dtw, query: test, reference: train, znorm: true, window: learn, neighbors: 1, classify: true}
