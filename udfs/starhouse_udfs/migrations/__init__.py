"""Migrations of the values that earlier warehouse formats stored."""
