"""Training the network on simulated cohorts. This needs PyTorch."""
