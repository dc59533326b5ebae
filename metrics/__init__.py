"""Counts, policies, costs, bounds and gates: arrays in, frozen values out."""
