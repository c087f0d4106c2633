"""The errors that reach a user as a sentence."""


class DoctorError(Exception):
    """The work could not be done; the message says why and what to do."""


class OverLimit(DoctorError):
    """The input is larger, longer or deeper than the doctor agrees to read."""


class InUse(DoctorError):
    """dsh has the session open, or wrote to it meanwhile."""
