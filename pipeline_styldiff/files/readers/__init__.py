"""What each file format needs around Pillow's decoder for it."""
