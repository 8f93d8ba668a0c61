"""What the training methods measure."""
