"""Deployment sign-off reports from a classifier's scores."""

__version__ = "0.1.0"
