"""The command line. `app` has the table of commands, and `runner` what they share."""
