from django.db import migrations

import workspaces.fields


class Migration(migrations.Migration):
    dependencies = [("tasks", "0005_keep_order_by_code")]

    operations = [
        migrations.RenameField("step", "blockers", "predecessors_left"),
        migrations.AlterField("step", "record", workspaces.fields.DocumentField(null=True)),
    ]
