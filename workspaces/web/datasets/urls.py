from django.urls import path

from workspaces.web.datasets import (
    columns,
    console,
    descriptions,
    editing,
    files,
    reporting,
    sharing,
    sheet,
    stewards,
    viewing,
)
from workspaces.web.navigation import SEARCH, TABS, Link, SearchProvider

urlpatterns = [
    path("w/<slug:code>/datasets/", viewing.list_datasets, name="dataset_list"),
    path("w/<slug:code>/datasets/new/", editing.create_dataset, name="dataset_create"),
    path("w/<slug:code>/datasets/shared/", sharing.show_shared, name="dataset_shared"),
    path("w/<slug:code>/console/", console.run_query, name="dataset_console"),
    path("w/<slug:code>/reporting/", reporting.list_parts, name="dataset_reporting_layer"),
    path("w/<slug:code>/reporting/login/", reporting.renew_login, name="dataset_bi_login"),
    path("datasets/<int:pk>/", viewing.show_rows, name="dataset_detail"),
    path("datasets/<int:pk>/rows/edit/", sheet.show_sheet, name="dataset_sheet"),
    path("datasets/<int:pk>/rows/check/", sheet.check_draft, name="dataset_sheet_check"),
    path("datasets/<int:pk>/rows/review/", sheet.review_draft, name="dataset_sheet_review"),
    path("datasets/<int:pk>/columns/", columns.show_columns, name="dataset_columns"),
    path("datasets/<int:pk>/describe/", descriptions.describe_dataset, name="dataset_describe"),
    path("datasets/<int:pk>/files/", viewing.show_files, name="dataset_files"),
    path("datasets/<int:pk>/files/forget/", files.forget_file, name="dataset_forget_file"),
    path("datasets/<int:pk>/usage/", viewing.show_usage, name="dataset_usage"),
    path("datasets/<int:pk>/reporting/", reporting.show_published, name="dataset_reporting"),
    path("datasets/<int:pk>/reporting/withdraw/", reporting.withdraw_rows, name="dataset_withdraw"),
    path("datasets/<int:pk>/sharing/", sharing.list_guests, name="dataset_sharing"),
    path("datasets/<int:pk>/stewards/", stewards.list_stewards, name="dataset_stewards"),
    path("datasets/<int:pk>/edit/", editing.edit_dataset, name="dataset_edit"),
    path("datasets/<int:pk>/delete/", editing.remove_dataset, name="dataset_delete"),
]

TABS.append(Link("Datasets", "dataset_list", "table-cells", 30, covers=("dataset_", "debug_partition_")))
SEARCH.append(SearchProvider("Datasets", "table-cells", 30, viewing.find_datasets))
