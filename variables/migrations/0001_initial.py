import django.contrib.postgres.fields
import django.db.models.functions.datetime
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='DeletedGlobal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(db_index=True, max_length=32)),
                ('deleted_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name='GlobalValue',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('text', 'Text'), ('date', 'Date expression'), ('secret', 'Secret')], default='text', max_length=8)),
                ('value', models.TextField(blank=True, help_text='Encrypted where the kind is secret, as is the development value.')),
                ('dev_value', models.TextField(null=True)),
                ('controlled', models.BooleanField(default=False, help_text='Turning control off releases the newest entry alone.')),
                ('set_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name='GlobalVariable',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=32, unique=True)),
                ('group', models.CharField(blank=True, max_length=64)),
                ('description', models.TextField(blank=True)),
                ('kind', models.CharField(choices=[('text', 'Text'), ('date', 'Date expression'), ('secret', 'Secret')], default='text', max_length=8)),
                ('controlled', models.BooleanField(default=False)),
                ('revision', models.PositiveIntegerField(default=1)),
            ],
            options={
                'permissions': [('use_globalvariable', 'Can use this global variable')],
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Grant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('until', models.DateField(help_text='The last day. None: no end.', null=True)),
                ('expires_at', models.DateTimeField(db_index=True, null=True)),
                ('warned', models.BooleanField(default=False, help_text='The coming expiry was announced.')),
                ('granted_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='PermissionRequest',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('until', models.DateField(help_text='The last day. None: no end.', null=True)),
                ('reason', models.CharField(max_length=128)),
                ('needed_for', models.TextField(blank=True, help_text='The activity that it was asked from, as dtp/code.')),
                ('expires_at', models.DateTimeField(null=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('approved', 'Approved'), ('rejected', 'Rejected'), ('withdrawn', 'Withdrawn'), ('lapsed', 'Lapsed')], default='pending', max_length=9)),
                ('decided_at', models.DateTimeField(null=True)),
                ('comment', models.CharField(blank=True, max_length=500)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='StoredVariable',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('environment', models.CharField(choices=[('dev', 'Development'), ('prod', 'Production')], max_length=4)),
                ('name', models.CharField(max_length=32)),
                ('value', models.TextField(blank=True)),
                ('origin', models.TextField()),
                ('globals_used', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, help_text='The globals that it may be derived from.', size=None)),
                ('set_at', models.DateTimeField(auto_now=True)),
            ],
        ),
    ]
