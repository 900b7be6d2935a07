"""The loops of the automatic forest, whose trees add up scores.

A row has one score in regression, which is the prediction. With two classes it has one score too,
the log odds of the second. With more classes it has a score for each.
"""
