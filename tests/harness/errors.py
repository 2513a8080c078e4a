"""The ways in which setting up can fail."""


class SetupError(Exception):
    """A failure that its message explains in full, so no traceback is shown."""


class InstallError(SetupError):
    """Software could not be installed on this machine."""


class StartError(SetupError):
    """Installed software did not come up."""
