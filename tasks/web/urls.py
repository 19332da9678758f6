from django.urls import URLResolver, include, path

urlpatterns: list[URLResolver] = [
    # One line for each feature.
    path("", include("tasks.web.alerts")),
    path("", include("tasks.web.operations")),
    path("", include("tasks.web.debug_partitions")),
    path("", include("tasks.web.dtp_roles")),
    path("", include("tasks.web.lineage.page")),
    path("", include("tasks.web.production.urls")),
    path("", include("tasks.web.renames")),
    path("", include("tasks.web.runs.urls")),
    path("", include("tasks.web.testing.pages")),
    path("", include("tasks.web.workbench.urls")),
    path("", include("tasks.web.workspace_files")),
]
