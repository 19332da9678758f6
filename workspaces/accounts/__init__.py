"""Users, groups, members, tokens and notifications."""
