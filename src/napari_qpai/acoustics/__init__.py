"""Sound: from initial pressure to time series, and back."""
