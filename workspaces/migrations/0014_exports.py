import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import workspaces.fields


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0013_four_eyes_and_row_locks"),
    ]

    operations = [
        migrations.CreateModel(
            name="Export",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("review", "Review"),
                            ("queued", "Queued"),
                            ("working", "Working"),
                            ("stopping", "Stopping"),
                            ("done", "Done"),
                        ],
                        default="review",
                        max_length=8,
                    ),
                ),
                ("percent", models.PositiveSmallIntegerField(default=0)),
                ("message", models.TextField(blank=True, help_text="What it does or waits for, or how it ended.")),
                (
                    "arguments",
                    workspaces.fields.DocumentField(
                        default=dict, help_text="What the job was asked to do when it was last started."
                    ),
                ),
                ("environment", models.CharField(max_length=4)),
                ("file_name", models.TextField()),
                (
                    "tables",
                    workspaces.fields.DocumentField(
                        default=list, help_text="The tables that the query read, to check again at each download."
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "file",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="export",
                        to="workspaces.storedfile",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workspaces.workspace"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
