"""Running other people's code so that it can harm neither the event loop nor the exit."""
