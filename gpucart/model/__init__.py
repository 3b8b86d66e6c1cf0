"""A whole analysis: settings in, fitted model out. Both front ends are thin layers on this."""
