"""The scikit-learn estimators. `gpucart` itself exports them."""
