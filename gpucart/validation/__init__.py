"""Which rows train and which test, the loop over folds, and errors on held-out rows."""
