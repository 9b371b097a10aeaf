# Logs nothing.
