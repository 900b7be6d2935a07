"""CART's exhaustive search for a split."""
