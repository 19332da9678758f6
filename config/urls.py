from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("tasks.api.urls")),
    path("", include("workspaces.web.urls")),
    path("", include("variables.web.urls")),
    path("", include("tasks.web.urls")),
]

handler400 = "workspaces.web.failures.bad_request"
handler403 = "workspaces.web.failures.forbidden"
handler404 = "workspaces.web.failures.not_found"
handler429 = "workspaces.web.failures.too_many_requests"
handler500 = "workspaces.web.failures.server_error"
