"""What an agent is given without asking: the opening context, and the lines that fit each prompt."""
