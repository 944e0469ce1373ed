"""Models to take away: scikit-learn estimators, and trained trials applied to new rows."""
