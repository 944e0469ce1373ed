"""Results -> selection -> tables, figures, claims and one HTML page."""
