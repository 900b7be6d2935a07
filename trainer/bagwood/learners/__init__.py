"""Single trees: arrays in, named arrays out."""
