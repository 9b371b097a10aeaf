"""One thin adapter for each ASR toolkit."""
