from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('workspaces', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='turn',
            name='waits_for',
            field=models.BigIntegerField(help_text='The last turn in its way, when it was last judged.', null=True),
        ),
    ]
