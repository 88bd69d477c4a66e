"""What stands behind `minigrad lab` and `minigrad doctor`."""
