"""Arrays and vectors as inner loops see them."""
