import django.contrib.postgres.fields
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='GlobalValue',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('value', models.TextField(blank=True, help_text='Encrypted where the variable is a secret.')),
                ('dev_value', models.TextField(null=True)),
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
