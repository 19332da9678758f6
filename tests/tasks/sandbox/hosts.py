class Listener:
    """The host of a script that only prints."""

    printed = ""

    def log(self, text):
        self.printed += text

    def is_stopped(self):
        return False
