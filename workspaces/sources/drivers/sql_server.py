"""A query on Microsoft SQL Server."""

from typing import Any

import pytds
from cryptography import x509
from pytds import tds_base, tls

from workspaces.models import Connection
from workspaces.sources.drivers.base import DriverQuery, Rows
from workspaces.sources.drivers.values import Column

TIMES = {
    tds_base.SYBMSTIME: "time",
    tds_base.SYBMSDATETIME2: "datetime2",
    tds_base.SYBMSDATETIMEOFFSET: "datetimeoffset",
}


def names_host(cert: Any, name: bytes) -> bool:
    certificate, host = cert.to_cryptography(), name.decode().lower()
    try:
        listed = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        names = [*listed.get_values_for_type(x509.DNSName), *listed.get_values_for_type(x509.IPAddress)]
    except x509.ExtensionNotFound:
        names = [each.value for each in certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]
    return any(str(each).lower() in (host, f"*.{host.partition('.')[2]}") for each in names)


# The driver's own check calls functions that pyOpenSSL has removed.
tls.validate_host = names_host


class SqlServerQuery(DriverQuery):
    def connect(self) -> str:
        connector = self.connector
        is_encrypted = connector["sslmode"] == Connection.Encryption.VERIFY
        with connector.authorities_file() as authorities:
            remote = pytds.connect(
                dsn=connector["host"],
                port=int(connector["port"]),
                sock=self.dial(self.cleanup, self.connect_timeout),
                database=connector["database"],
                user=connector["user"],
                password=self.password,
                cafile=authorities if is_encrypted else None,
                login_timeout=self.connect_timeout,
                timeout=self.driver_timeout,
                disable_connect_retry=True,
                autocommit=False,
                appname="tierflow",
            )
        self.cleanup.callback(remote.close)
        self.cursor = remote.cursor()
        # Without this, the server may cut long texts short.
        self.cursor.execute("set textsize 2147483647")
        version = self.cursor.execute_scalar("select cast(serverproperty('ProductVersion') as nvarchar(128))")
        return f"SQL Server {version}, {'encrypted' if is_encrypted else 'not encrypted'}"

    def execute(self) -> tuple[list[Column], Rows]:
        # TOP takes an argument only in parentheses.
        def marker(number: int, value: object) -> str:
            return f"(%(p{number})s)" if isinstance(value, int) else f"%(p{number})s"

        self.cursor.execute(self.marked(marker, lambda text: text.replace("%", "%%")), self.named_values)
        described = self.cursor.description or ()
        for name, kind, _, _, _, scale, _ in described:
            if kind in TIMES and scale > 6:
                raise self.refusal_of(name, f"has seven decimal places, and six fit. Cast it to {TIMES[kind]}(6).")
        return self.typed_by_values([each[0] for each in described], iter(self.cursor.fetchone, None))
