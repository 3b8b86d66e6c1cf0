"""What every fitted model has, be it one tree or an ensemble."""
