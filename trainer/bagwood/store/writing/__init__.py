"""Who may write to a store: one driver at a time, and the tasks that can reach it."""
