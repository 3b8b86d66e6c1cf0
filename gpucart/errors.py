"""The errors that gpucart raises on purpose. Each message is one sentence naming the cause."""


class GpucartError(Exception):
    """Base class; the command line prints these without a traceback."""


class InputError(GpucartError, ValueError):
    """The data or a setting cannot be used."""


class DeviceError(GpucartError, RuntimeError):
    """The requested GPU is absent, unusable or too small."""
