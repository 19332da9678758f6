from django.urls import path

from workspaces.web.files import connections, exports, review, sending, uploads
from workspaces.web.navigation import PANEL, TABS, Link, administration

TABS.append(Link("Uploads", "upload_list", "document-arrow-up", 50))
PANEL.append(administration("Connections", "connection_list", "link", 150))

urlpatterns = [
    path("w/<slug:code>/load/", sending.send_for_dataset, name="dataset_load"),
    path("loads/<int:pk>/", review.review_file, name="dataset_load_review"),
    path("loads/<int:pk>/cancel/", review.cancel_work, name="dataset_load_cancel"),
    path("datasets/<int:pk>/export/", exports.export_dataset, name="dataset_export"),
    path("w/<slug:code>/datasets/shared/export/", exports.export_shared, name="shared_export"),
    path("w/<slug:code>/query/export/", exports.export_query, name="dataset_query_export"),
    path("w/<slug:code>/exports/", exports.list_exports, name="dataset_exports"),
    path("exports/<int:pk>/download/", exports.download_export, name="export_download"),
    path("exports/<int:pk>/delete/", exports.delete_export, name="export_delete"),
    path("w/<slug:code>/uploads/", uploads.list_uploads, name="upload_list"),
    path("w/<slug:code>/uploads/add/", sending.send_for_upload, name="upload_add"),
    path("uploads/new/<int:pk>/", review.review_file, name="upload_review"),
    path("uploads/<int:pk>/", uploads.show_upload, name="upload_detail"),
    path("uploads/<int:pk>/download/", uploads.download_upload, name="upload_download"),
    path("uploads/<int:pk>/restore/", uploads.restore_upload, name="upload_restore"),
    path("uploads/<int:pk>/delete/", uploads.remove_upload, name="upload_delete"),
    path("system/connections/", connections.list_connections, name="connection_list"),
    path("system/connections/new/", connections.edit_connection, name="connection_create"),
    path("system/connections/<int:pk>/", connections.edit_connection, name="connection_edit"),
    path("system/connections/<int:pk>/test/", connections.check_connection, name="connection_test"),
    path("system/connections/<int:pk>/delete/", connections.remove_connection, name="connection_delete"),
]
