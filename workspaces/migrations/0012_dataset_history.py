from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0011_connection_ca_certificate")]

    operations = [
        migrations.AddField(
            model_name="dataset",
            name="history",
            field=models.JSONField(
                default=int, help_text="For how many days it keeps what activities change, or forever."
            ),
        ),
        # The table stays. Its rows become versions in the other database, which a migration cannot reach.
        migrations.SeparateDatabaseAndState(state_operations=[migrations.DeleteModel(name="Part")]),
    ]
