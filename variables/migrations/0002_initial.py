import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('auth', '0012_alter_user_first_name_max_length'),
        ('variables', '0001_initial'),
        ('workspaces', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='deletedglobal',
            name='owner',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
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
            model_name='grant',
            name='content_object',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='grants', to='variables.globalvariable'),
        ),
        migrations.AddField(
            model_name='grant',
            name='granted_by',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='grant',
            name='permission',
            field=models.ForeignKey(db_index=False, help_text='Taken away once the expiry is announced.', null=True, on_delete=django.db.models.deletion.CASCADE, to='auth.permission'),
        ),
        migrations.AddField(
            model_name='grant',
            name='user',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='grant',
            name='workspace',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to='workspaces.workspace'),
        ),
        migrations.AddField(
            model_name='permissionrequest',
            name='decided_by',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='permissionrequest',
            name='needed_in',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='workspaces.workspace'),
        ),
        migrations.AddField(
            model_name='permissionrequest',
            name='requester',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='permissionrequest',
            name='user',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='permissionrequest',
            name='variable',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='requests', to='variables.globalvariable'),
        ),
        migrations.AddField(
            model_name='permissionrequest',
            name='workspace',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to='workspaces.workspace'),
        ),
        migrations.AddField(
            model_name='storedvariable',
            name='workspace',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='stored_variables', to='workspaces.workspace'),
        ),
        migrations.AddIndex(
            model_name='globalvariable',
            index=models.Index(fields=['group', 'name'], name='globals_by_group'),
        ),
        migrations.AddConstraint(
            model_name='globalvariable',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('kind', 'secret'), _negated=True), ('controlled', True), _connector='OR'), name='a_secret_is_controlled'),
        ),
        migrations.AddConstraint(
            model_name='grant',
            constraint=models.CheckConstraint(condition=models.Q(('user__isnull', True), ('workspace__isnull', True), _connector='XOR'), name='a_grant_has_one_account'),
        ),
        migrations.AddConstraint(
            model_name='grant',
            constraint=models.UniqueConstraint(fields=('content_object', 'user', 'workspace'), name='one_grant_an_account', nulls_distinct=False),
        ),
        migrations.AddConstraint(
            model_name='permissionrequest',
            constraint=models.CheckConstraint(condition=models.Q(('user__isnull', True), ('workspace__isnull', True), _connector='XOR'), name='a_request_has_one_account'),
        ),
        migrations.AddConstraint(
            model_name='permissionrequest',
            constraint=models.UniqueConstraint(condition=models.Q(('state', 'pending')), fields=('variable', 'user', 'workspace'), name='one_pending_request', nulls_distinct=False),
        ),
        migrations.AddConstraint(
            model_name='storedvariable',
            constraint=models.UniqueConstraint(fields=('workspace', 'environment', 'name'), name='one_stored_variable'),
        ),
    ]
