"""One pruned tree, as R's rpart grows it."""
