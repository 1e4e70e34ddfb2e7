"""Training the centreline regressor, the edge classifier and the costs, on simulated or labelled images."""
