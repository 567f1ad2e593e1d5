"""The async API: `Vault`, its worker threads and its background tasks."""
