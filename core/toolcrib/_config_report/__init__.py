"""What `toolcrib config` shows: each value in effect, where it came from, and no secret."""
