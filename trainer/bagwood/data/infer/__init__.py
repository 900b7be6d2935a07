"""Decides a schema from training data.

`roles` decides which column is the target, `features` which columns are learned from,
`column_types` whether each holds numbers, dates or categories, and `target` the task.
"""
