"""The automatic forest. docs/background/automatic.md explains the method."""
