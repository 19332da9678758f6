from django.urls import include, path

urlpatterns = [
    path("", include("variables.web.fields")),
    path("", include("variables.web.globals")),
    path("", include("variables.web.global_editing")),
    path("", include("variables.web.requests")),
    path("", include("variables.web.inbox")),
    path("", include("variables.web.grants")),
    path("", include("variables.web.workspace_variables")),
]
