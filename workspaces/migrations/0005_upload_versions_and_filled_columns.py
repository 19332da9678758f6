import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models

import workspaces.fields


def keep_options(apps, schema_editor):
    """Stored options do not say which were detected, so the ones that can be are detected again."""
    detected = ("encoding", "separator", "header_row", "sheet")
    for version in apps.get_model("workspaces", "UploadVersion").objects.iterator():
        version.kept_options = {name: value for name, value in version.options.items() if name not in detected}
        # A stored file keeps its last row, even if that looks like a total.
        version.options.setdefault("skip_last", 0)
        version.save(update_fields=["options", "kept_options"])


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0004_analyser_version"),
    ]

    operations = [
        migrations.AddField(
            model_name="uploadversion",
            name="headers",
            field=workspaces.fields.DocumentField(default=dict, help_text="Name to position and header in the file."),
        ),
        migrations.AddField(
            model_name="uploadversion",
            name="kept_options",
            field=workspaces.fields.DocumentField(
                default=dict, help_text="The options that the next version starts with."
            ),
        ),
        migrations.AddField(
            model_name="uploadversion",
            name="notes",
            field=workspaces.fields.DocumentField(
                default=list, help_text="What was guessed or left out, or which version it restores."
            ),
        ),
        migrations.AlterField(
            model_name="uploadversion",
            name="columns",
            field=workspaces.fields.DocumentField(default=dict, help_text="Name to type, in order."),
        ),
        migrations.AlterField(
            model_name="uploadversion",
            name="file",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="workspaces.storedfile"
            ),
        ),
        migrations.CreateModel(
            name="FilledColumns",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source", models.TextField()),
                ("filled", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("unfilled", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                (
                    "dataset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workspaces.dataset",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("dataset", "source"), name="one_coverage_a_source")],
            },
        ),
        migrations.RunPython(keep_options, migrations.RunPython.noop),
    ]
