"""Every error that pdedsl raises on purpose."""


class ProblemError(ValueError):
    """A problem is refused. The message shows the offending expression and the fix."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}\nFix: {fix}" if fix else cause)


class UnsupportedError(ProblemError):
    """The mathematics may be sound, but pdedsl cannot treat it correctly."""


class LimitError(ProblemError):
    """The input is past one of the limits in `pdedsl.limits`."""


class InfiniteEnvelopeError(ProblemError):
    """The Pasch-Hausdorff envelope that was asked for is infinite."""


class StorageError(OSError):
    """A solution cannot be written or read. If `solve` had finished, `solution` has its result."""

    solution: object = None


class AccuracyWarning(UserWarning):
    """A derived result, such as a free boundary, is not known to its stated accuracy."""
