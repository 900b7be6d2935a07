"""The unpruned tree of bagging and random forests."""
