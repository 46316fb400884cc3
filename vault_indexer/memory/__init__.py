"""Everything that alters a vault."""
