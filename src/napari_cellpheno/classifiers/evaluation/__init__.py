"""Cross-validation, its scores, and diagnostics of a fitted classifier."""
