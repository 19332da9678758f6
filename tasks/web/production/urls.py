from django.urls import path

from tasks.web.production import backfills, copying, new_backfill, publish_requests, schedule, triggers, versions

urlpatterns = [
    path("dtps/<int:pk>/schedule/", schedule.edit_schedule, name="schedule_edit"),
    path("dtps/<int:pk>/schedule/pause/", schedule.pause_schedule, name="schedule_pause"),
    path("dtps/<int:pk>/schedule/backlog/", schedule.skip_backlog, name="schedule_backlog"),
    path("dtps/<int:pk>/schedule/trigger/", triggers.edit_trigger, name="schedule_trigger"),
    path("dtps/<int:pk>/schedule/deadline/", schedule.edit_deadline, name="schedule_deadline"),
    path("dtps/<int:pk>/backfills/", backfills.list_backfills, name="backfill_list"),
    path("dtps/<int:pk>/backfills/new/", new_backfill.create_backfill, name="backfill_create"),
    path("backfills/<int:pk>/", backfills.show_backfill, name="backfill_detail"),
    path("backfills/<int:pk>/cancel/", backfills.stop_backfill, name="backfill_cancel"),
    path("backfills/<int:pk>/resume/", backfills.continue_backfill, name="backfill_resume"),
    path("dtps/<int:pk>/versions/", versions.list_versions, name="version_list"),
    path("dtps/<int:pk>/publish/", versions.publish_dtp, name="version_create"),
    path("versions/<int:pk>/", versions.show_version, name="version_detail"),
    path("versions/<int:pk>/go-back/", versions.go_back_to, name="version_go_back"),
    path("dtps/<int:pk>/publish/ask/", publish_requests.ask_to_publish, name="version_ask"),
    path("versions/<int:pk>/go-back/ask/", publish_requests.ask_to_go_back, name="version_ask_back"),
    path("publish-requests/<int:pk>/delete/", publish_requests.decline_request, name="version_decline"),
    path("w/<slug:code>/copy-production/", copying.copy_production, name="dataset_copy_production"),
]
