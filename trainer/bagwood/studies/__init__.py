"""The three published studies, run again."""
