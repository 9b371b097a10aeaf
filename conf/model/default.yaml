# The options that come with the chosen features; docs/inversion.md lists them.
