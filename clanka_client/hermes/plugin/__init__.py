"""Clanka's MemoryProvider for Hermes Agent. `clanka hermes refresh` replaces this folder.

It runs in Hermes's environment, so it imports only the standard library and Hermes.
"""

from typing import Any


def register(ctx: Any) -> None:
    from .companion import CompanionMemory
    from .daemon import Daemon
    from .nightshade import SoulTools

    daemon = Daemon()
    ctx.register_memory_provider(CompanionMemory(daemon) if daemon.companion else SoulTools(daemon))
