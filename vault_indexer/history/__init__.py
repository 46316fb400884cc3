"""Git: committing, and reading what was committed."""
