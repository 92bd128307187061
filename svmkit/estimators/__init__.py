"""The estimators, which speak scikit-learn's protocol."""
