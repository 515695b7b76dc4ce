"""Keeps secrets in the OS keychain or, failing that, in an owner-only file. Every call here may block."""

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

KeyStore = Literal["keychain", "file"]
SERVICE = "clanka"
_LOCKED = "The keychain is locked. Unlock it and try again."
_RECOVER = "`clanka key import` puts it back from the recovery key."
_backend_lock = threading.Lock()


def _keychain() -> keyring.backend.KeyringBackend:
    # keyring remembers finding no keychain, but one may have started since: we can be first up at login.
    with _backend_lock:
        with suppress(KeyError):  # Nothing remembered yet.
            keyring.backend.get_all_keyring.reset()
        keyring.core.init_backend()
        return keyring.core.get_keyring()


def key_file(home: Home, name: str) -> Path:
    return home.keys / f"{name}.key"


def home_suffix(home: Home) -> str:
    """Return the suffix of this home's keychain entries. Several homes share one keychain and may share a companion."""
    return hashlib.sha256(bytes(home.keys.resolve())).hexdigest()[:8]


def _entry(name: str, mark: str) -> str:
    return f"{name}@{mark}"


def save_in_keychain(home: Home, name: str, secret: str) -> bool:
    """Save the secret in the keychain. Return False if there is no working keychain."""
    try:
        keychain, entry = _keychain(), _entry(name, home_suffix(home))
        keychain.set_password(SERVICE, entry, secret)
        return keychain.get_password(SERVICE, entry) == secret  # Some backends drop writes silently.
    except (NoKeyringError, InitError):
        return False
    except KeyringLocked:
        raise VaultError(_LOCKED) from None
    except KeyringError as error:
        raise VaultError(
            f'The keychain refused the key ({error}). Set store = "file" under [keys].'
        ) from None


def save(home: Home, name: str, secret: str, wanted: KeyStore) -> KeyStore:
    """Save the secret in the wanted store, or else in a file, and return which was used."""
    if wanted == "keychain" and save_in_keychain(home, name, secret):
        return "keychain"
    write_private(key_file(home, name), secret + "\n")
    return "file"


def load(home: Home, name: str, store: KeyStore, mark: str) -> str:
    """Return a secret. `mark` is the home's suffix from when the secret was saved, as the home may have moved."""
    if store == "file":
        path = key_file(home, name)
        try:
            return path.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise (KeyMissing if isinstance(error, FileNotFoundError) else VaultError)(
                f"The key file {path} can't be read ({error.strerror}). {_RECOVER}"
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
        raise KeyMissing(f"The keychain has no entry '{_entry(name, mark)}' under '{SERVICE}'. {_RECOVER}")
    return secret


def delete(home: Home, name: str, store: KeyStore) -> None:
    key_file(home, name).unlink(missing_ok=True)
    if store == "keychain":
        try:
            with suppress(PasswordDeleteError, NoKeyringError):  # There is no such entry.
                _keychain().delete_password(SERVICE, _entry(name, home_suffix(home)))
        except KeyringError:
            raise VaultError(_LOCKED) from None


def load_database_key(home: Home, name: str, store: KeyStore, mark: str) -> str:
    key = load(home, name, store, mark)
    if not re.fullmatch(r"[0-9a-fA-F]{64}", key):
        raise KeyMissing(f"The key for {name} (in its {store}) is not 64 hex digits. {_RECOVER}")
    return key
