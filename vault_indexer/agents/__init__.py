"""The agents' front end: tools, the MCP server, host hooks, and connecting a host."""
