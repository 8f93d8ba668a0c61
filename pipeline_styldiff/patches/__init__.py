"""Repainting a photo from a painting's own patches, with no training."""
