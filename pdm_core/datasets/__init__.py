"""Training data: lives, their labels, and leak-free splits."""
