"""Systeme Electric."""
