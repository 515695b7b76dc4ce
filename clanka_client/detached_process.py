"""Gives the `Popen` options for a process that outlives its terminal."""

import sys
from typing import Any

# On Windows: the process gets a hidden console, and does not get its parent's Ctrl-C.
CREATE_NO_WINDOW, CREATE_NEW_PROCESS_GROUP = 0x08000000, 0x00000200


def popen_options(platform: str = sys.platform) -> dict[str, Any]:
    if platform == "win32":
        return {"creationflags": CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}
