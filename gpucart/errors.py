"""The errors that gpucart raises on purpose. Each message is one sentence naming the cause."""


class GpucartError(Exception):
    """Base class; the command line prints these without a traceback."""


class InputError(GpucartError, ValueError):
    """The data or a setting cannot be used."""


class DeviceError(GpucartError, RuntimeError):
    """The requested GPU is absent, unusable or too small."""


class UnseenLevelWarning(UserWarning):
    """Rows to predict hold levels that the model never saw, which count as missing."""


class RowError(InputError):
    """A fault in one row. Callers that dropped rows beforehand can renumber it."""

    def __init__(self, problem: str, row: int, in_test: bool = False) -> None:
        super().__init__(problem, row, in_test)
        self.problem, self.row, self.in_test = problem, row, in_test

    def __str__(self) -> str:
        of_test = " of the test sample" if self.in_test else ""
        return f"{self.problem} in row {self.row + 1:,}{of_test}"
