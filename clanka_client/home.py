"""Keeps this import path working for programs that use it."""

from clanka_common.atomic_files import write_private
from clanka_common.home import Home

__all__ = ["Home", "write_private"]
