import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('variables', '0001_initial'),
        ('workspaces', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='globalvalue',
            name='set_by',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='globalvariable',
            name='owner',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='owned_globals', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='globalvalue',
            name='variable',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='history', to='variables.globalvariable'),
        ),
        migrations.AddField(
            model_name='storedvariable',
            name='workspace',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='stored_variables', to='workspaces.workspace'),
        ),
        migrations.AddConstraint(
            model_name='globalvariable',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('kind', 'secret'), _negated=True), ('controlled', True), _connector='OR'), name='a_secret_is_controlled'),
        ),
        migrations.AddConstraint(
            model_name='storedvariable',
            constraint=models.UniqueConstraint(fields=('workspace', 'environment', 'name'), name='one_stored_variable'),
        ),
    ]
