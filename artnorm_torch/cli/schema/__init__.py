"""Every key of every command, with its type and its one default. Each command has a module here, with a `Config`.

These import no torch, so that `--help` is quick.
"""
