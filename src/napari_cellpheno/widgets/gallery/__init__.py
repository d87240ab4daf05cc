"""The Gallery dock."""
