"""The model-based run: a seeded plan, played by real processes, and judged by its history."""
