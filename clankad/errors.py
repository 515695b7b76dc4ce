"""Defines every error that a user can meet. Each message names the cause and says what to do."""


class ClankaError(Exception):
    status = 500
    code = "internal"


class BadInput(ClankaError):
    status = 422
    code = "bad_input"


class UnknownFormat(BadInput):
    code = "unknown_format"


class TooLarge(ClankaError):
    status = 413
    code = "too_large"


class Unauthorized(ClankaError):
    status = 401
    code = "unauthorized"


class Forbidden(ClankaError):
    status = 403
    code = "forbidden"


class NotFound(ClankaError):
    status = 404
    code = "not_found"


class Conflict(ClankaError):
    status = 409
    code = "conflict"


class PreviewExpired(Conflict):
    code = "preview_lapsed"


class HistoryChanged(Conflict):
    code = "history_changed"


class WouldReplace(Conflict):
    code = "would_replace"


class BadFile(Conflict):
    code = "bad_file"


class PersonaChanged(Conflict):
    code = "persona_changed"


class Frozen(ClankaError):
    status = 423
    code = "frozen"


class Archived(Frozen):
    code = "archived"


class NotDreaming(Conflict):
    code = "not_dreaming"


class Busy(ClankaError):
    status = 429
    code = "busy"


class FileError(ClankaError):
    status = 503
    code = "file_error"


class VaultError(ClankaError):
    status = 503
    code = "vault_unavailable"


class VaultUnreadable(VaultError):
    """The vault's file itself is at fault, so trying again will not help."""


class VaultTooNew(VaultUnreadable):
    """A newer version of Clanka wrote the vault."""


class VaultTooOld(VaultUnreadable):
    """The vault needs a migration, which the caller has not allowed."""


class KeyMissing(VaultError):
    """The vault's key is gone, and not just out of reach for now."""


class WrongKey(VaultUnreadable):
    """The key does not open the vault."""


class ModelError(ClankaError):
    """The model answered, but not with anything usable."""

    status = 502
    code = "model_error"


class ModelUnavailable(ModelError):
    """The model is out of service, so no request would have worked just now."""

    code = "model_unavailable"


class RequestRefused(ModelError):
    """The server is there, but would not take this request."""

    def __init__(self, message: str, *, of_picture: bool) -> None:
        super().__init__(message)
        self.because_of_picture = of_picture


class PicturesUnsupported(ModelError):
    code = "model_cannot_see"


class WindowExceeded(ModelError):
    code = "window_exceeded"

    def __init__(self, window: int | None) -> None:
        super().__init__(
            "The prompt did not fit the model's context window. "
            "Set `context_window` under [model] to the size that the server really has."
        )
        self.window = window


UNEXPECTED_ERROR = "Clanka hit a fault of its own. The details are in logs/clankad.log; please report them."


def safe_message(error: Exception) -> str:
    """Return a message that is safe to show. An unexpected error's own text may quote what was said."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file of Clanka'}: {error.strerror}. Check the folder and its disk."
    return str(error) if isinstance(error, ClankaError) else UNEXPECTED_ERROR
