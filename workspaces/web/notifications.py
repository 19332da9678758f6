from django.http import HttpResponse
from django.urls import path

from workspaces.models import Notification, User
from workspaces.web.access import Request, signed_in
from workspaces.web.navigation import NAVBAR, Link
from workspaces.web.responses import page_of, show


@signed_in
def list_notifications(request: Request) -> HttpResponse:
    page = page_of(request, request.user.notifications.order_by("-id"))
    # The page is loaded before the update, so it still shows these notifications as new.
    Notification.objects.filter(pk__in=[each.pk for each in page if not each.is_read]).update(is_read=True)
    return show(request, "workspaces/notifications.html", {"page": page})


def count_unread(user: User) -> int:
    return user.notifications.filter(is_read=False).count()


NAVBAR.append(Link("Notifications", "notification_list", "bell", 20, count=count_unread))

urlpatterns = [path("notifications/", list_notifications, name="notification_list")]
