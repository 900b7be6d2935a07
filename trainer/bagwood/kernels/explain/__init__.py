"""Works out why binary trees answer as they do."""
