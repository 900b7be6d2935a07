"""Says which columns matter by more than chance. docs/background/p-values.md explains how.

| File | What it does |
|---|---|
| `settings.py` | Declares the choices, for the command and for Python |
| `table.py` | Runs the method that was chosen, and makes the table of results |
| `forests.py` | Grows forests on threads or a cluster, and keeps only their importances |
| `shadows.py` | Adds shuffled copies of the columns to the table, and sorts columns into kinds |
| `shuffling.py` | Shuffles rows, or whole groups |
| `p_values.py` | Turns importances into p-values, and adjusts those |
"""
