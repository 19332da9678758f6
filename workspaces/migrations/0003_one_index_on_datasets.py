import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('workspaces', '0002_turn_waits_for'),
    ]

    operations = [
        migrations.AlterField(
            model_name='dataset',
            name='workspace',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='datasets', to='workspaces.workspace'),
        ),
    ]
