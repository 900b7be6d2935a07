"""What the commands that grow trees need: their options, and the record of a command."""
