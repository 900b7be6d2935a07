"""The optimal bit string tree, which is a chain of rules."""
