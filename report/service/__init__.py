"""Checks in service: each period goes through the study under the policy that was signed off."""
