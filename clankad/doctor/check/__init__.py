"""Implements `doctor check`. `integrity` checks the inside of the vault, and `environment` what it depends on."""
