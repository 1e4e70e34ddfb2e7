"""Raw time series: one module for each format."""
