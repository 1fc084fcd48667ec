"""One codec, with its version, for each topic. docs/architecture.md lists the records."""
