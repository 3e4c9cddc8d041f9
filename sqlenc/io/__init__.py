"""Rows in and out: files, frames and tables."""
