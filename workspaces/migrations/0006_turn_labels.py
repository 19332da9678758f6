from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0005_upload_versions_and_filled_columns")]

    operations = [
        migrations.RenameField("turn", "marks", "labels"),
        migrations.RenameField("turn", "blockers", "conflicting_labels"),
    ]
