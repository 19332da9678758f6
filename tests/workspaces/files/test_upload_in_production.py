import pytest

from tasks.production.publishing import publish
from tests.cast import Cast
from workspaces.errors import Forbidden
from workspaces.files.options import ReadOptions
from workspaces.sources.uploads import save_upload


def test_an_upload_that_production_reads_requires_an_admin(make_space, tmp_path):
    space = make_space("mode: dev_prod\ndatasets: [{code: t, columns: {n: integer}}]")
    space.define({"target": "t", "loadings": [{"file": "Zürich"}]})
    cast = Cast(space.workspace)

    def upload(actor, number, name="Zürich"):
        (tmp_path / "n.csv").write_text(f"n\n{number}\n")
        save_upload(actor, space.workspace, name, tmp_path / "n.csv", "n.csv", ReadOptions())

    upload(cast.editor, 1)
    publish(cast.admin, space.dtp())
    with pytest.raises(Forbidden, match="production reads"):
        upload(cast.editor, 2)
    upload(cast.editor, 2, "other")
    upload(cast.admin, 3)
    space.run(environment="prod")
    assert space.column("select n from t", environment="prod") == [3]
