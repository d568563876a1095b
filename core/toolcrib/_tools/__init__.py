"""Every way of defining a tool."""
