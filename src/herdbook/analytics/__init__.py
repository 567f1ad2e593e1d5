"""Figures on sessions, transcripts and vaults. Nothing here changes any of them."""
