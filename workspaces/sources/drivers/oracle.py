"""A query on Oracle Database, through the driver's thin mode, which reads no client configuration."""

from datetime import datetime
from decimal import Decimal
from typing import Any

import oracledb

from workspaces.sources.drivers.base import DriverQuery, Rows
from workspaces.sources.drivers.values import Column

WHOLE = {
    oracledb.DB_TYPE_NUMBER: Decimal,
    oracledb.DB_TYPE_CLOB: oracledb.DB_TYPE_LONG,
    oracledb.DB_TYPE_NCLOB: oracledb.DB_TYPE_LONG_NVARCHAR,
    oracledb.DB_TYPE_BLOB: oracledb.DB_TYPE_LONG_RAW,
}
"""What to fetch instead of a float, which rounds, and of a large object's locator."""
ZONED = (oracledb.DB_TYPE_TIMESTAMP_TZ, oracledb.DB_TYPE_TIMESTAMP_LTZ)
FRACTIONAL = (oracledb.DB_TYPE_TIMESTAMP, oracledb.DB_TYPE_INTERVAL_DS)


def _fetch_whole(cursor: Any, column: Any) -> Any:
    return cursor.var(WHOLE[column.type_code], arraysize=cursor.arraysize) if column.type_code in WHOLE else None


class OracleQuery(DriverQuery):
    def connect(self) -> str:
        connector, context = self.connector, self.connector.tls_context()
        encryption: dict[str, Any] = {"protocol": "tcp"}
        if context:
            encryption = {"protocol": "tcps", "ssl_context": context, "ssl_server_dn_match": context.check_hostname}
        self.remote = oracledb.connect(
            host=connector["host"],
            port=int(connector["port"]),
            service_name=connector["database"],
            user=connector["user"],
            password=self.password,
            tcp_connect_timeout=self.connect_timeout,
            retry_count=0,
            **encryption,
        )
        self.cleanup.callback(self.remote.close)
        self.remote.call_timeout = self.driver_timeout * 1000
        self.remote.outputtypehandler = _fetch_whole
        self.cursor = self.remote.cursor()
        self.cursor.execute("alter session set nls_date_format = 'YYYY-MM-DD HH24:MI:SS' nls_numeric_characters = '.,'")
        self.cursor.execute("set transaction read only")
        return f"Oracle {self.remote.version}, {'encrypted' if context else 'not encrypted'}"

    def execute(self) -> tuple[list[Column], Rows]:
        values = self.named_values
        # By default, a datetime is bound as a DATE, which has no fractions of a second.
        if times := [name for name, value in values.items() if isinstance(value, datetime)]:
            self.cursor.setinputsizes(**dict.fromkeys(times, oracledb.DB_TYPE_TIMESTAMP))
        self.cursor.execute(self.marked(lambda number, _: f":p{number}"), values)
        described: list[Any] = list(self.cursor.description or ())
        for column in described:
            if column.type_code in ZONED:
                raise self.refusal_of(
                    column.name,
                    "has a time zone, which the driver drops. "
                    """Select to_char(…, 'YYYY-MM-DD"T"HH24:MI:SS.FF6TZH:TZM') instead.""",
                )
            if column.type_code in FRACTIONAL and (column.scale or 0) > 6:
                raise self.refusal_of(column.name, "has more than six decimal places. Cast it to a type with six.")
        # Oracle stores a name without quotes in upper case, where PostgreSQL has lower case.
        names = [each.name.lower() if each.name.isupper() else each.name for each in described]
        return self.typed_by_values(names, iter(self.cursor.fetchone, None))

    def interrupt(self) -> None:
        self.remote.cancel()
