"""Where the names on the lineage page lead."""

from collections.abc import Iterable
from urllib.parse import urlencode

from django.urls import reverse

from tasks.lineage.hops import Maker, Point
from tasks.lineage.walking import Lineage
from tasks.models import Activity


class Links:
    def __init__(self, lineage: Lineage, makers: Iterable[Maker | None]) -> None:
        self.lineage = lineage
        wanted = set(filter(None, makers))
        workspaces, dtps, codes = ({each[at] for each in wanted} for at in range(3))
        rows = Activity.objects.filter(dtp__workspace__code__in=workspaces, dtp__code__in=dtps, code__in=codes)
        self.ids = {
            Maker(*row[1:]): row[0] for row in rows.values_list("pk", "dtp__workspace__code", "dtp__code", "code")
        }
        self.pages: dict[str, str] = {}

    def page(self, workspace: str, **query: str) -> str:
        space = self.lineage.space(workspace)
        if workspace not in self.pages:
            self.pages[workspace] = reverse("dataset_lineage", args=[workspace])
        query |= {"env": space.environment} if space.workspace.is_dev_prod else {}
        return f"{self.pages[workspace]}?{urlencode(query)}"

    def to_point(self, point: Point) -> str:
        if point.kind != "dataset" or not self.lineage.may_see(point.workspace):
            return ""
        return self.page(point.workspace, focus=point.title(point.workspace))

    def to_maker(self, maker: Maker | None) -> str:
        return reverse("activity_detail", args=[self.ids[maker]]) if maker in self.ids else ""
