from django.urls import path

from tasks.web.workbench import activities, tiles

urlpatterns = [
    path("w/<slug:code>/", tiles.list_dtps, name="dtp_list"),
    path("dtps/<int:pk>/", activities.show_dtp, name="dtp_detail"),
    path("activities/<int:pk>/", activities.edit_activity, name="activity_detail"),
]
