"""Gates, contrasts, diagnostics and planning."""
