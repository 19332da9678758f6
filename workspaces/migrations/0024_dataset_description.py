from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0023_renaming"),
    ]

    operations = [
        migrations.AddField(
            model_name="dataset",
            name="description",
            field=models.TextField(blank=True, default=""),
        ),
    ]
