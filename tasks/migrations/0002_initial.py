import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('auth', '0012_alter_user_first_name_max_length'),
        ('tasks', '0001_initial'),
        ('workspaces', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='activity',
            name='saved_by',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='backfill',
            name='started_by',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='change',
            name='saved_by',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.CreateModel(
            name='DebugPartition',
            fields=[
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='debug_partition', serialize=False, to='tasks.run')),
                ('datasets', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='RunPlan',
            fields=[
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='plan', serialize=False, to='tasks.run')),
                ('document', models.TextField(help_text='A tasks.planning.plan.Plan as JSON.')),
            ],
        ),
        migrations.AddField(
            model_name='run',
            name='backfill',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='runs', to='tasks.backfill'),
        ),
        migrations.AddField(
            model_name='run',
            name='previous',
            field=models.ForeignKey(help_text='Must succeed first, as in a backfill.', null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='next_runs', to='tasks.run'),
        ),
        migrations.AddField(
            model_name='run',
            name='started_by',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='run',
            name='workspace',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='workspaces.workspace'),
        ),
        migrations.AddField(
            model_name='delivery',
            name='workspace',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workspaces.workspace'),
        ),
        migrations.CreateModel(
            name='Schedule',
            fields=[
                ('dtp', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='schedule', serialize=False, to='tasks.dtp')),
                ('cron', models.CharField(max_length=200)),
                ('timezone', models.CharField(max_length=64)),
                ('next_at', models.DateTimeField(db_index=True, help_text='The first slot with no run. None: paused.', null=True)),
                ('problem', models.TextField(blank=True, help_text='Why that slot could not start. It is kept, and tried again.')),
                ('retry_at', models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name='run',
            name='dtp',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='tasks.dtp'),
        ),
        migrations.AddField(
            model_name='dtp',
            name='saved_by',
            field=models.ForeignKey(help_text='Who answers for its defaults and loops.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='dtp',
            name='workspace',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='dtps', to='workspaces.workspace'),
        ),
        migrations.AddField(
            model_name='change',
            name='dtp',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='changes', to='tasks.dtp'),
        ),
        migrations.AddField(
            model_name='backfill',
            name='dtp',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='backfills', to='tasks.dtp'),
        ),
        migrations.AddField(
            model_name='activity',
            name='dtp',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='activities', to='tasks.dtp'),
        ),
        migrations.AddField(
            model_name='dtpgrouppermission',
            name='content_object',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='group_permissions', to='tasks.dtp'),
        ),
        migrations.AddField(
            model_name='dtpgrouppermission',
            name='group',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.group'),
        ),
        migrations.AddField(
            model_name='dtpgrouppermission',
            name='permission',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission'),
        ),
        migrations.AddField(
            model_name='dtpuserpermission',
            name='content_object',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='user_permissions', to='tasks.dtp'),
        ),
        migrations.AddField(
            model_name='dtpuserpermission',
            name='permission',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission'),
        ),
        migrations.AddField(
            model_name='dtpuserpermission',
            name='user',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='idempotencykey',
            name='user',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='snapshot',
            name='workspace',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='workspaces.workspace'),
        ),
        migrations.AddField(
            model_name='dtp',
            name='snapshot',
            field=models.ForeignKey(help_text="Of today's definition. A save clears it.", null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='tasks.snapshot'),
        ),
        migrations.AddField(
            model_name='step',
            name='parent',
            field=models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='children', to='tasks.step'),
        ),
        migrations.AddField(
            model_name='step',
            name='run',
            field=models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='steps', to='tasks.run'),
        ),
        migrations.AddField(
            model_name='looprow',
            name='step',
            field=models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.step'),
        ),
        migrations.AddField(
            model_name='logchunk',
            name='step',
            field=models.ForeignKey(db_constraint=False, on_delete=django.db.models.deletion.CASCADE, related_name='log_chunks', to='tasks.step'),
        ),
        migrations.AddField(
            model_name='assignment',
            name='holder',
            field=models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.step'),
        ),
        migrations.AddField(
            model_name='assignment',
            name='set_by',
            field=models.ForeignKey(db_constraint=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='tasks.step'),
        ),
        migrations.AddField(
            model_name='subscription',
            name='dtp',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='subscriptions', to='tasks.dtp'),
        ),
        migrations.AddField(
            model_name='subscription',
            name='user',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='subscriptions', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='template',
            name='workspace',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='templates', to='workspaces.workspace'),
        ),
        migrations.AddField(
            model_name='templateversion',
            name='saved_by',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='templateversion',
            name='template',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='versions', to='tasks.template'),
        ),
        migrations.AddField(
            model_name='version',
            name='dtp',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='versions', to='tasks.dtp'),
        ),
        migrations.AddField(
            model_name='version',
            name='published_by',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='dtp',
            name='live_version',
            field=models.ForeignKey(help_text='What production runs, in Dev-Prod.', null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='tasks.version'),
        ),
        migrations.AddField(
            model_name='webhook',
            name='dtps',
            field=models.ManyToManyField(related_name='webhooks', to='tasks.dtp'),
        ),
        migrations.AddField(
            model_name='webhook',
            name='workspaces',
            field=models.ManyToManyField(help_text='Where it may be used.', related_name='webhooks', to='workspaces.workspace'),
        ),
        migrations.AddField(
            model_name='delivery',
            name='webhook',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='deliveries', to='tasks.webhook'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['workspace', '-id'], name='runs_of_workspace'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['dtp', 'environment', '-id'], name='runs_of_dtp'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['workspace', 'business_date', 'dtp'], name='runs_by_date'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('state__in', ['queued', 'running'])), fields=['workspace'], name='active_runs'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('state', 'failed')), fields=['finished_at'], name='failed_runs'),
        ),
        migrations.AddConstraint(
            model_name='change',
            constraint=models.UniqueConstraint(fields=('dtp', 'number'), name='one_change_a_number'),
        ),
        migrations.AddIndex(
            model_name='activity',
            index=django.contrib.postgres.indexes.GinIndex(fields=['uses'], name='activity_uses'),
        ),
        migrations.AddConstraint(
            model_name='activity',
            constraint=models.UniqueConstraint(fields=('dtp', 'code'), name='one_activity_a_code'),
        ),
        migrations.AlterUniqueTogether(
            name='dtpgrouppermission',
            unique_together={('group', 'permission', 'content_object')},
        ),
        migrations.AlterUniqueTogether(
            name='dtpuserpermission',
            unique_together={('user', 'permission', 'content_object')},
        ),
        migrations.AddConstraint(
            model_name='idempotencykey',
            constraint=models.UniqueConstraint(fields=('user', 'key'), name='one_request_a_key'),
        ),
        migrations.AddIndex(
            model_name='step',
            index=models.Index(fields=['run', 'code', 'id'], name='steps_by_code'),
        ),
        migrations.AddIndex(
            model_name='step',
            index=models.Index(fields=['parent', 'pass_number', 'position'], name='steps_by_place'),
        ),
        migrations.AddIndex(
            model_name='step',
            index=models.Index(condition=models.Q(('state', 'ready')), fields=['run', 'distributed', 'id'], name='ready_steps'),
        ),
        migrations.AddIndex(
            model_name='step',
            index=models.Index(condition=models.Q(('state', 'running')), fields=['lease_id'], name='running_steps'),
        ),
        migrations.AddConstraint(
            model_name='looprow',
            constraint=models.UniqueConstraint(fields=('step', 'pass_number'), name='one_row_for_each_pass'),
        ),
        migrations.AddIndex(
            model_name='assignment',
            index=models.Index(fields=['holder', 'name', 'id'], name='latest_assignment'),
        ),
        migrations.AddConstraint(
            model_name='subscription',
            constraint=models.UniqueConstraint(fields=('dtp', 'user'), name='one_subscription_a_person'),
        ),
        migrations.AddConstraint(
            model_name='template',
            constraint=models.UniqueConstraint(fields=('workspace', 'code'), name='one_template_a_code'),
        ),
        migrations.AddConstraint(
            model_name='templateversion',
            constraint=models.UniqueConstraint(fields=('template', 'number'), name='one_template_version'),
        ),
        migrations.AddConstraint(
            model_name='version',
            constraint=models.UniqueConstraint(fields=('dtp', 'number'), name='one_version_a_number'),
        ),
        migrations.AddConstraint(
            model_name='dtp',
            constraint=models.UniqueConstraint(fields=('workspace', 'code'), name='one_dtp_a_code'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(condition=models.Q(('due_at__isnull', False)), fields=['due_at'], name='due_deliveries'),
        ),
    ]
