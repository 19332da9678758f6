import django.contrib.postgres.fields
import django.db.models.functions.datetime
import workspaces.fields
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Activity',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('code', models.CharField(max_length=64)),
                ('document', workspaces.fields.DocumentField(help_text='An ActivitySpec. Every input parameter is listed, every template pinned.')),
                ('uses', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, help_text='What it refers to: global:NAME, target:CODE, reads:CODE, template:CODE, call:DTP, after:DTP/CODE and so on.', size=None)),
                ('analyses', workspaces.fields.DocumentField(default=dict, help_text='What its SQL reads, so that no run need parse it again.')),
                ('revision', models.PositiveIntegerField(default=1)),
                ('saved_at', models.DateTimeField(auto_now=True)),
            ],
            options={
                'verbose_name_plural': 'activities',
            },
        ),
        migrations.CreateModel(
            name='Assignment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.TextField()),
                ('value', models.TextField()),
                ('origin', models.TextField()),
                ('globals_used', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None)),
            ],
        ),
        migrations.CreateModel(
            name='Backfill',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('environment', models.CharField(choices=[('dev', 'Development'), ('prod', 'Production')], max_length=4)),
                ('first_day', models.DateField()),
                ('last_day', models.DateField()),
                ('every', models.CharField(choices=[('slot', 'Each slot of the schedule'), ('day', 'Each day'), ('month', "Each month's last day")], max_length=5)),
                ('parameters', workspaces.fields.DocumentField(default=dict)),
                ('only', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='Change',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('summary', models.TextField()),
                ('before', workspaces.fields.DocumentField(help_text="Activity code to its document, or to null where it did not exist. The DTP's own stands under ''.")),
                ('after', workspaces.fields.DocumentField(help_text="Activity code to its document, or to null where it did not exist. The DTP's own stands under ''.")),
                ('renames', workspaces.fields.DocumentField(default=dict, help_text="An activity's old code to its new one.")),
                ('saved_at', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('environment', models.CharField(choices=[('dev', 'Development'), ('prod', 'Production')], max_length=4)),
                ('trigger', models.CharField(choices=[('manual', 'Manual'), ('schedule', 'Schedule'), ('backfill', 'Backfill'), ('debug', 'Debug')], default='manual', max_length=8)),
                ('snapshots', workspaces.fields.DocumentField(help_text='DTP code to snapshot id: its own first, then those of the DTPs that it calls.')),
                ('version', models.PositiveIntegerField(help_text='The published version, in Dev-Prod production.', null=True)),
                ('parameters', workspaces.fields.DocumentField(default=dict, help_text='As given at launch.')),
                ('only', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, help_text='The chosen activities. Empty: all.', size=None)),
                ('stop_after', models.TextField(blank=True, help_text="A debug run's last activity.")),
                ('timezone', models.CharField(max_length=64)),
                ('scheduled_at', models.DateTimeField()),
                ('business_date', models.DateField()),
                ('frozen_at', models.DateTimeField(help_text='Globals and uploads are read as they were at this moment.')),
                ('awaited_dtps', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, help_text='Their runs of this date must succeed first.', size=None)),
                ('is_held', models.BooleanField(default=False, help_text='It waits for those runs, and has no turn yet.')),
                ('state', models.CharField(choices=[('queued', 'Queued'), ('running', 'Running'), ('succeeded', 'Succeeded'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], default='queued', max_length=9)),
                ('cancel_requested', models.BooleanField(default=False)),
                ('resumes', models.PositiveIntegerField(default=0)),
                ('created_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ('started_at', models.DateTimeField(null=True)),
                ('finished_at', models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Delivery',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('payload', workspaces.fields.DocumentField()),
                ('created_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ('due_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), help_text='None: sent, or given up.', null=True)),
                ('attempts', models.PositiveIntegerField(default=0)),
                ('fault', models.TextField(blank=True, help_text='Of the latest attempt.')),
            ],
        ),
        migrations.CreateModel(
            name='Dtp',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('code', models.CharField(max_length=64)),
                ('document', workspaces.fields.DocumentField(help_text='A DtpSpec without its activities.')),
                ('uses', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, help_text='What it refers to: global:NAME, target:CODE, reads:CODE, template:CODE, call:DTP, after:DTP/CODE and so on.', size=None)),
                ('revision', models.PositiveIntegerField(default=1, help_text='Of the document; each activity has its own.')),
            ],
            options={
                'verbose_name': 'DTP',
                'permissions': [('run_dtp', 'Can run this DTP'), ('edit_dtp', 'Can edit this DTP')],
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='DtpGroupPermission',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='DtpUserPermission',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='IdempotencyKey',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=255)),
                ('fingerprint', models.CharField(help_text="SHA-256 of the request's path and body.", max_length=64)),
                ('made', models.BigIntegerField(help_text='The id of the run or the backfill.', null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True, db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name='Lease',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.TextField(choices=[('default', 'Worker'), ('distributed', 'Distributed worker'), ('scheduler', 'Scheduler')])),
                ('host', models.TextField()),
                ('pid', models.IntegerField()),
                ('version', models.TextField()),
                ('started_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ('expires_at', models.DateTimeField()),
                ('backend_pid', models.IntegerField(help_text='Its connection to the datasets.', null=True)),
                ('backend_login', models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name='LogChunk',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('text', models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name='LoopRow',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pass_number', models.IntegerField()),
                ('values', workspaces.fields.DocumentField()),
            ],
        ),
        migrations.CreateModel(
            name='Snapshot',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('code', models.CharField(max_length=64)),
                ('document', models.TextField(help_text='A FrozenDtp as JSON.')),
                ('summary', workspaces.fields.DocumentField(help_text='The little that a launch needs: see tasks.definition.freezing.Summary.')),
                ('unused_since', models.DateTimeField(help_text='When retention first found that nothing refers to it.', null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Step',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pass_number', models.IntegerField(db_default=0, help_text='Of the parent, where that is a loop.')),
                ('position', models.IntegerField(db_default=0, help_text='In its block of the plan.')),
                ('kind', models.TextField(choices=[('root', 'Root'), ('activity', 'Activity'), ('call', 'Call'), ('loop', 'Loop'), ('gate', 'Gate between two levels')])),
                ('dtp', models.TextField()),
                ('code', models.TextField()),
                ('level', models.IntegerField(db_default=0)),
                ('distributed', models.BooleanField(db_default=False)),
                ('state', models.TextField(choices=[('waiting', 'Waits for other steps'), ('ready', 'Waits for a worker'), ('running', 'Running'), ('open', 'Waits for its children'), ('succeeded', 'Succeeded'), ('skipped', 'Skipped'), ('failed', 'Failed'), ('cancelled', 'Cancelled'), ('not_run', 'Not Run')])),
                ('blockers', models.IntegerField(db_default=0, help_text='How many steps it still waits for.')),
                ('open_children', models.IntegerField(db_default=0)),
                ('passes', models.IntegerField(db_default=0, help_text="How many times its block was laid out. A call's is once.")),
                ('reopened', models.BooleanField(db_default=False, help_text='Resumed: its children are to be laid out again.')),
                ('variables', workspaces.fields.DocumentField(help_text='What a root or a call starts its DTP with.', null=True)),
                ('attempt', models.IntegerField(db_default=1)),
                ('failures', models.IntegerField(db_default=0, help_text='Earlier attempts that used up a retry.')),
                ('losses', models.IntegerField(db_default=0, help_text='Claims in a row that ended with their worker or connection.')),
                ('superseded', models.BooleanField(db_default=False, help_text='A later attempt took its place.')),
                ('lease_id', models.BigIntegerField(null=True)),
                ('token', models.UUIDField(help_text='Names this claim, and its receipt.', null=True)),
                ('started_at', models.DateTimeField(null=True)),
                ('finished_at', models.DateTimeField(null=True)),
                ('record', workspaces.fields.DocumentField(help_text='See tasks.execution.record.Record.', null=True)),
                ('error', models.TextField(db_default='')),
                ('globals_used', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), db_default=[], help_text='Directly, or through values derived from them.', size=None)),
            ],
        ),
        migrations.CreateModel(
            name='Subscription',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ],
        ),
        migrations.CreateModel(
            name='Template',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('code', models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name='TemplateVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('document', workspaces.fields.DocumentField(help_text='A TemplateSpec.')),
                ('saved_at', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='Version',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('snapshots', workspaces.fields.DocumentField(help_text='DTP code to snapshot id: its own, and those of the DTPs that it calls.')),
                ('datasets', workspaces.fields.DocumentField(default=list, help_text='The DatasetSpecs that it needs.')),
                ('note', models.TextField(blank=True)),
                ('published_at', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='Webhook',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=64, unique=True)),
                ('url', models.TextField(help_text='Encrypted, as it usually holds a token.')),
                ('host', models.TextField(help_text='All of the URL that is ever shown.')),
            ],
        ),
    ]
