"""The bagwood command."""
