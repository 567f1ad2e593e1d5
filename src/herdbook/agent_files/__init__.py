"""The generated blocks of the files that agents load by themselves, such as AGENTS.md."""
