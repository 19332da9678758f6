class Listener:
    """The host of a script that only prints. It asks for a stop once the log holds `stop_at`."""

    def __init__(self, stop_at=None):
        self.printed, self.stop_at = "", stop_at

    def log(self, text):
        self.printed += text

    def is_stopped(self):
        return self.stop_at is not None and self.stop_at in self.printed
