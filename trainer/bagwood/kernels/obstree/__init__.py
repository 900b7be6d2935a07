"""OBSTree's search for a rule."""
