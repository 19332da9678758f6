from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0015_kinds_of_connection")]

    operations = [
        migrations.AddField(
            model_name="dataset",
            name="indexes",
            field=models.JSONField(default=list, help_text="The columns of each index."),
        ),
        migrations.AddField(
            model_name="dataset",
            name="partition_by",
            field=models.TextField(blank=True, default=""),
        ),
    ]
