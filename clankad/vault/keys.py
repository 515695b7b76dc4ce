"""Secrets kept in the OS keychain or, failing that, in an owner-only file. Every call here may block."""

import hashlib
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Literal

import keyring.backend
import keyring.core
from keyring.errors import InitError, KeyringError, KeyringLocked, NoKeyringError, PasswordDeleteError

from clanka_common.atomic_files import write_private
from clanka_common.home import Home
from clankad.errors import KeyMissing, VaultError

Store = Literal["keychain", "file"]
SERVICE = "clanka"
_LOCKED = "The keychain is locked. Unlock it and try again."
_PUT_BACK = "`clanka key import` puts it back from the recovery key."
_one_at_a_time = threading.Lock()


def _keychain() -> keyring.backend.KeyringBackend:
    # keyring remembers finding no keychain, but one may have started since: we can be first up at login.
    with _one_at_a_time:
        with suppress(KeyError):  # Nothing remembered yet.
            keyring.backend.get_all_keyring.reset()
        keyring.core.init_backend()
        return keyring.core.get_keyring()


def key_file(home: Home, name: str) -> Path:
    return home.keys / f"{name}.key"


def mark_of(home: Home) -> str:
    """Ends the name of each keychain entry. All of a user's homes share the keychain, and may hold one companion."""
    return hashlib.sha256(bytes(home.keys.resolve())).hexdigest()[:8]


def _entry(name: str, mark: str) -> str:
    return f"{name}@{mark}"


def save_in_keychain(home: Home, name: str, secret: str) -> bool:
    """False if there is none that works."""
    try:
        keychain, entry = _keychain(), _entry(name, mark_of(home))
        keychain.set_password(SERVICE, entry, secret)
        return keychain.get_password(SERVICE, entry) == secret  # Some backends drop writes without a word.
    except (NoKeyringError, InitError):
        return False
    except KeyringLocked:
        raise VaultError(_LOCKED) from None
    except KeyringError as error:
        raise VaultError(
            f'The keychain refused the key ({error}). Set store = "file" under [keys].'
        ) from None


def save(home: Home, name: str, secret: str, wanted: Store) -> Store:
    """Returns where the secret went."""
    if wanted == "keychain" and save_in_keychain(home, name, secret):
        return "keychain"
    write_private(key_file(home, name), secret + "\n")
    return "file"


def load(home: Home, name: str, store: Store, mark: str) -> str:
    """`mark` is that of the home when the secret was saved. It may have moved since."""
    if store == "file":
        path = key_file(home, name)
        try:
            return path.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise (KeyMissing if isinstance(error, FileNotFoundError) else VaultError)(
                f"The key file {path} can't be read ({error.strerror}). {_PUT_BACK}"
            ) from None
    try:
        secret = _keychain().get_password(SERVICE, _entry(name, mark))
    except KeyringLocked:
        raise VaultError(_LOCKED) from None
    except KeyringError:
        raise VaultError(
            f"The key for {name} is in the keychain, which can't be reached. "
            "Log in to your desktop, or run `clanka daemon restart` from it, and try again."
        ) from None
    if secret is None:
        raise KeyMissing(f"The keychain has no entry '{_entry(name, mark)}' under '{SERVICE}'. {_PUT_BACK}")
    return secret


def delete(home: Home, name: str, store: Store) -> None:
    key_file(home, name).unlink(missing_ok=True)
    if store == "keychain":
        try:
            with suppress(PasswordDeleteError, NoKeyringError):  # There is no such entry.
                _keychain().delete_password(SERVICE, _entry(name, mark_of(home)))
        except KeyringError:
            raise VaultError(_LOCKED) from None


def load_database_key(home: Home, name: str, store: Store, mark: str) -> str:
    key = load(home, name, store, mark)
    if not re.fullmatch(r"[0-9a-fA-F]{64}", key):
        raise KeyMissing(f"The key for {name} (in its {store}) is not 64 hex digits. {_PUT_BACK}")
    return key
