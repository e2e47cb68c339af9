"""The failures that reach a user as one plain sentence."""


class InputError(ValueError):
    """A value or file that cannot be used. The message names the cause and what to do."""


class DivergenceError(InputError):
    """Training left the range of finite numbers, because of its knobs or its data's scale."""


def describe(error: BaseException) -> str:
    """Return the sentence to show for `error`."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Try fewer patches, smaller patches or fewer features."
    return f"Unexpected {type(error).__name__}: {error}"
