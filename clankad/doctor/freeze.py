from clankad.companion.companion import Companion
from clankad.memory import state
from clankad.memory.log import Stamp


async def set_frozen(companion: Companion, frozen: bool) -> None:
    """Every write checks this in its own transaction, so it also stops work that is under way."""
    await companion.vault.write(state.set_frozen, frozen, Stamp("owner", companion.shared.clock()))
    companion.shared.wake()
