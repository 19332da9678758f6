"""Where data comes from and where it goes, by dataset and by column. It reads definitions, never rows."""
