"""What describes a model without judging it: ranking, calibration, sensitivity and groups."""
