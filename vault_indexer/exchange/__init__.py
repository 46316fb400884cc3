"""Getting a vault's content out and back in."""
