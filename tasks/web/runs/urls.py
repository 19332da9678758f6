from django.urls import path

from tasks.web.runs import actions, detail, failed_checks, files, history, launch, listing, query_plans, trials

urlpatterns = [
    path("w/<slug:code>/runs/", listing.list_runs, name="run_list"),
    path("dtps/<int:pk>/run/", launch.launch_run, name="run_launch"),
    path("dtps/<int:pk>/runs/", history.show_history, name="run_history"),
    path("runs/<int:pk>/", detail.show_run, name="run_detail"),
    path("runs/<int:pk>/cancel/", actions.cancel_run, name="run_cancel"),
    path("runs/<int:pk>/resume/", actions.resume_run, name="run_resume"),
    path("runs/<int:pk>/files/", files.list_files, name="run_files"),
    path("run-files/<int:pk>/", files.download_file, name="run_file"),
    path("runs/<int:pk>/checks/", failed_checks.list_checks, name="run_checks"),
    path("failed-checks/<int:pk>/", failed_checks.show_check, name="run_check"),
    path("failed-checks/<int:pk>/export/", failed_checks.download_check, name="run_check_export"),
    path("steps/<int:pk>/rerun/", actions.rerun_step, name="run_rerun"),
    path("steps/<int:pk>/plans/", query_plans.show_query_plans, name="run_query_plans"),
    path("steps/<int:pk>/try-on-duckdb/", trials.try_on_duckdb, name="run_try_on_duckdb"),
    path("runs/<int:pk>/trial/", trials.show_trial, name="run_trial"),
]
