"""Any painting, no training for it: a feed-forward transformer that takes the painting as an input."""
