"""The exports of one workload, and the check that each of their files was delivered exactly once."""

DELIVERED = """
    select count(*), count(distinct subject) from workspaces_auditevent where workspace = %s and action = 'file.deliver'
"""


def identity(path):
    return (found := path.stat()).st_ino, found.st_mtime_ns


class Reports:
    def __init__(self, site, workspace):
        self.site, self.workspace, self.count, self.first_seen = site, workspace, 0, {}
        self.folder = site.folder / f"outbox-{workspace}"
        self.folder.mkdir()
        site.ask("connect", workspace, str(self.folder), "outbox")
        store = f"outbox_{workspace}"
        export = {"file": "${n}.csv", "connection": store, "query": "select count(*) as n from sent"}
        activities = [
            {"code": "send", "target": "sent", "operations": [{"insert": "select ${n} as n"}, {"export": export}]},
            # It fails if it starts before the delivery.
            {"code": "read", "level": 2, "target": "read", "loadings": [{"connection": store, "path": "${n}.csv"}]},
        ]
        datasets = [{"code": code, "columns": {"n": "integer"}} for code in ("sent", "read")]
        dtp = {"code": "report", "parameters": {"n": {"default": 0}}, "activities": activities}
        site.define(workspace, {"datasets": datasets, "dtps": [dtp]})

    def launch(self):
        self.count += 1
        self.site.launch(self.workspace, "report", n=str(self.count))

    def look(self):
        """Note the files as a receiver sees them now. One that is written again has another identity."""
        for path in self.folder.glob("[0-9]*.csv"):
            assert path.read_text().split()[1:] == [path.stem], f"{path} is not whole"
            assert self.first_seen.setdefault(path, identity(path)) == identity(path), f"{path} was written twice"

    def check(self):
        self.look()
        numbers = range(1, self.count + 1)
        assert {path.name for path in self.folder.iterdir()} == {f"{number}.csv" for number in numbers}
        assert self.site.sql(DELIVERED, [self.workspace]) == [(self.count, self.count)]
        assert self.site.rows(f"table {self.workspace}.read order by 1") == [(number,) for number in numbers]
