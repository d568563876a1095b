"""Plugins and configuration: from what is installed and allowed to a registry."""
