"""The methods that users name."""
