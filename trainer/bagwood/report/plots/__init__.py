"""The pictures that suit any task. Each asks the task's `TaskView` for the parts that differ."""
