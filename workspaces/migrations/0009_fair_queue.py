from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('workspaces', '0008_stewards'),
    ]

    operations = [
        migrations.AddField(
            model_name='turn',
            name='is_reservation',
            field=models.BooleanField(db_default=False, help_text='No run with its twin key has been planned yet.'),
        ),
        migrations.AddField(
            model_name='turn',
            name='twin_key',
            field=models.TextField(help_text='The same for scheduled runs that use the same resources.', null=True),
        ),
        migrations.AddIndex(
            model_name='turn',
            index=models.Index(fields=['workspace', 'id'], name='turns_of_workspace'),
        ),
        migrations.AddIndex(
            model_name='turn',
            index=models.Index(condition=models.Q(('waits_for__isnull', False)), fields=['waits_for'], name='turns_behind'),
        ),
        migrations.AddIndex(
            model_name='turn',
            index=models.Index(condition=models.Q(('granted', False), ('waits_for', None)), fields=['id'], name='turns_to_check'),
        ),
        migrations.AddIndex(
            model_name='turn',
            index=models.Index(condition=models.Q(('twin_key__isnull', False)), fields=['twin_key', 'id'], name='twin_turns'),
        ),
        # Django's own foreign keys set NULL in Python, and turns are mostly deleted in SQL.
        migrations.RunSQL(
            """
            update workspaces_turn set waits_for = null;
            alter table workspaces_turn add foreign key (waits_for) references workspaces_turn on delete set null
            """
        ),
    ]
