"""Text, HTML and JSON output."""
