"""Learning a style. `train.train_style` is the way in."""
