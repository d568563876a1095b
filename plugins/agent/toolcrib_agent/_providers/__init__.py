"""Clients for the providers' HTTP APIs. Tools, calls and results go through the core's formats."""
