"""What turns trees into a forest: sampling, votes, out-of-bag, importance."""
