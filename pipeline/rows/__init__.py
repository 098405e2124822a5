"""An estimate put to work on rows: scoring them, and drawing new ones."""
