"""Records: notes whose kind declares their fields, their states and the moves between those."""
