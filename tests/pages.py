"""Decrypts whole files, page by page, so that what SQL no longer shows is seen too."""

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

PAGE, IV, SALT = 4096, 4016, 16
WAL_HEADER, FRAME_HEADER = 32, 24


def _decrypted(page, key, number):
    decryptor = Cipher(algorithms.AES(key), modes.CBC(page[IV : IV + 16])).decryptor()
    return decryptor.update(page[SALT * (number == 1) : IV])


def plaintext(path, key):
    data = path.read_bytes()
    if path.name.endswith("-wal"):
        starts = range(WAL_HEADER + FRAME_HEADER, len(data) - PAGE + 1, PAGE + FRAME_HEADER)
        numbers = [int.from_bytes(data[start - FRAME_HEADER :][:4]) for start in starts]
    else:
        starts = range(0, len(data) - PAGE + 1, PAGE)
        numbers = range(1, len(starts) + 1)
    return b"".join(
        _decrypted(data[start : start + PAGE], key, n) for start, n in zip(starts, numbers, strict=True)
    )


def files_holding(world, words):
    """The world's daemon must be a process: closing a file here would drop a thread's locks on it."""
    key, wanted = bytes.fromhex(world.key_file.read_text()), words.lower().encode()
    paths = [path for path in world.home.data_root.rglob("*") if path.is_file()]
    return sorted(path.name for path in paths if wanted in (plaintext(path, key) + path.read_bytes()).lower())
