"""The dock that simulates scans, trains models and evaluates them."""
