"""The checks of scikit-learn's that every estimator fails on purpose, with the reasons."""

EXPECTED_FAILURES = {
    "check_estimators_empty_data_messages": (
        "A table with no columns is refused, but in words that also suit the command line."
    ),
    "check_supervised_y_2d": "A target of one column is taken with no warning; nothing is lost.",
}
