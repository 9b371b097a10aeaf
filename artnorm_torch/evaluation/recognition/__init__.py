"""What a front end is worth to a speech recognizer."""
