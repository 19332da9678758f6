from django.urls import include, path

urlpatterns = [
    path("", include("workspaces.web.home")),
]
