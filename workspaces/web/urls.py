from django.urls import include, path

urlpatterns = [
    path("", include("workspaces.web.home")),
    path("", include("workspaces.web.audit_log")),
    path("", include("workspaces.web.calendars")),
    path("", include("workspaces.web.datasets.history")),
    path("", include("workspaces.web.datasets.urls")),
    path("", include("workspaces.web.datasets.row_locks")),
    path("", include("workspaces.web.files.urls")),
    path("", include("workspaces.web.languages")),
    path("", include("workspaces.web.mail_domains")),
    path("", include("workspaces.web.members")),
    path("", include("workspaces.web.notifications")),
    path("", include("workspaces.web.people.groups")),
    path("", include("workspaces.web.people.users")),
    path("", include("workspaces.web.people.deactivation")),
    path("", include("workspaces.web.sign_in")),
    path("", include("workspaces.web.tokens")),
    path("", include("workspaces.web.workspace_settings")),
]
