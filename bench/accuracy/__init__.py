"""Held-out accuracy of default models beside their peers, on real tables."""
