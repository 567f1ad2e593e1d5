"""All that knows the operating system: files, locks, processes, signals, time and the log."""
