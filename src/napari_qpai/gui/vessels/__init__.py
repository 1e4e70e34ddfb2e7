"""The dock for vessel networks."""
