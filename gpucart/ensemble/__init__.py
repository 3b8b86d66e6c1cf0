"""Forests and boosting, as thin layers over the engines that grow single trees."""
