"""Delivering a file by mail.

A server takes a message only at its final dot. So any earlier failure can be tried again, and only a missing answer to
that dot leaves a doubt.
"""

import re
import socket
from contextlib import suppress
from email.utils import parseaddr
from smtplib import SMTP, SMTPException, SMTPResponseException

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend
from django.core.mail.message import sanitize_address

from tasks.execution.activity.exported_files import mail_address
from tasks.execution.delivery.tries import Postponed, Try, Unreachable
from workspaces.errors import Refusal
from workspaces.files.storage import content
from workspaces.utilities.supervision import interruptible

ANSWER_SECONDS = 300
"""A server may scan the attachment before it accepts the message."""
BLOCK_BYTES = 65_536
WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
NO_ANSWER = "The e-mail was sent, but the server's answer was lost, so it may have arrived."


def by_mail(this: Try) -> None:
    if this.delivery.is_in_doubt:
        raise this.doubt(NO_ANSWER)
    # The recipient may have left the workspace since the activity ran.
    this.note(address=mail_address(this.run.workspace, this.delivery.recipient))
    message, backend = message_of(this), EmailBackend()
    try:
        backend.open()
        server = backend.connection
        assert server
        with interruptible(lambda: hang_up(server)):
            send(this, server, message)
    except SMTPResponseException as error:
        this.note(is_in_doubt=False)
        said = error.smtp_error.decode(errors="replace") if isinstance(error.smtp_error, bytes) else error.smtp_error
        text = f"The mail server answered {error.smtp_code} {' '.join(said.split())[:300].rstrip('.')}."
        raise (Refusal if error.smtp_code >= 500 else Postponed)(text) from None
    except OSError as error:
        if this.delivery.is_in_doubt:
            raise this.doubt(NO_ANSWER) from None
        raise Unreachable(f"The mail server failed: {str(error.strerror or error).rstrip('.')}.") from None
    else:
        this.succeed()
    finally:
        if backend.connection:
            with suppress(OSError):
                backend.connection.putcmd("quit")
            backend.connection.close()


def message_of(this: Try) -> EmailMessage:
    run, file = this.run, this.delivery.file
    link = f"{settings.BASE_URL}/runs/{run.pk}/"
    origin = f"{file.name} was made by run {run.pk} of {next(iter(run.snapshots))} in {run.workspace.name}.\n{link}\n"
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    # A resume sends the same id, by which many mailboxes drop a second copy.
    headers = {"Message-ID": f"<{this.delivery.pk}.{file.token}@{domain}>", "Auto-Submitted": "auto-generated"}
    body = f"{file.message.rstrip()}\n\n{origin}".lstrip()
    subject = " ".join((file.subject or file.name).split())
    message = EmailMessage(subject, body, to=[this.delivery.address], headers=headers)
    # As text, a CSV file could get other line breaks on its way.
    kind = WORKBOOK if file.name.lower().endswith(".xlsx") else "application/octet-stream"
    message.attach(file.name, b"".join(content(file.stored)), kind)
    return message


def send(this: Try, server: SMTP, message: EmailMessage) -> None:
    encoded = message.message().as_bytes(linesep="\r\n")  # type: ignore[call-arg]
    text = re.sub(rb"(?m)^\.", b"..", encoded).removesuffix(b"\r\n") + b"\r\n"
    server.ehlo_or_helo_if_needed()
    expect(server.mail(sanitize_address(message.from_email, "utf-8")), 250)
    expect(server.rcpt(sanitize_address(this.delivery.address, "utf-8")), 250, 251)
    expect(server.docmd("data"), 354)
    # The timeout applies to each call, however much it sends.
    for start in range(0, len(text), BLOCK_BYTES):
        server.send(text[start : start + BLOCK_BYTES])
    if server.sock:
        server.sock.settimeout(ANSWER_SECONDS)
    this.note(is_in_doubt=True)
    expect(server.docmd("."), 250)


def expect(answer: tuple[int, bytes], *codes: int) -> None:
    if answer[0] not in codes:
        raise SMTPResponseException(*answer) if answer[0] >= 400 else SMTPException("its answer makes no sense")


def hang_up(server: SMTP) -> None:
    with suppress(OSError):
        if server.sock:
            server.sock.shutdown(socket.SHUT_RDWR)
