"""Files of any kind: text, tables and audio, read with errors that name them and written whole or not at all."""
