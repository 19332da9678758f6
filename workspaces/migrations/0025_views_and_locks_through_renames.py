from django.db import migrations, models
from django.db.models.functions import Now


def note_present_views(apps, schema_editor):
    apps.get_model("workspaces", "Dataset").objects.exclude(view="").update(view_changed_at=Now())


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0024_dataset_description"),
    ]

    operations = [
        migrations.AddField(
            model_name="dataset",
            name="view_changed_at",
            field=models.DateTimeField(help_text="When a view got its present query and columns.", null=True),
        ),
        migrations.AddField(
            model_name="rowlock",
            name="renamed_columns",
            field=models.JSONField(default=dict, help_text="By dataset: the present names of renamed columns."),
        ),
        migrations.RunPython(note_present_views, migrations.RunPython.noop),
    ]
