"""The results that users hold, and what they can ask of them."""
