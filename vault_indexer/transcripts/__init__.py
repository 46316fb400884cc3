"""What the user and the assistant said in agent hosts, read from the hosts' own files and never written to."""
