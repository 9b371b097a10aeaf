"""Lightning runs around the fits, logged to TensorBoard."""
