from django.urls import reverse

from tasks.definition.dtps import create_dtp


def test_tiles_lead_to_their_dtps(cast):
    dtp = create_dtp(cast.editor, cast.workspace, {"code": "..", "description": "<b>Close</b>"}).dtp
    client = cast.client("viewer")
    text = client.get(reverse("dtp_list", args=[cast.workspace.code]), {"q": "close"}).text
    assert "&lt;b&gt;Close" in text and reverse("dtp_detail", args=[dtp.pk]) in text
    assert "Activities" in client.get(reverse("dtp_detail", args=[dtp.pk])).text
