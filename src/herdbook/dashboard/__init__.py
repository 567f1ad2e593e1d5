"""The dashboard: one page, written to a file or served live. `page/` is its source."""
