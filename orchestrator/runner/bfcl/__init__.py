"""train's own client for BFCL's single-turn samples."""
