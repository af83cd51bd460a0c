"""The errors that users see. Each names its cause and, where there is one, the fix."""


class NetprobeError(Exception):
    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.message}. {self.fix}" if self.fix else self.message


class BadUsage(NetprobeError):
    """Trying again would not help."""
