"""The configuration: `toolcrib.toml`, the environment, the lists, and plugins' typed settings."""
