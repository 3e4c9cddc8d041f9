"""Stores, migrates and inspects a fitted model."""
