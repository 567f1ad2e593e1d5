"""All that knows git: its objects, refs, index and configuration, and its command."""
