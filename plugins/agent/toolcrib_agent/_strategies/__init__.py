"""Strategies: graphs of nodes that a run walks from start to finish."""
