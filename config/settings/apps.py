"""The Django apps, and what all of them share."""

CORE_APPS = [
    "config",
    "tasks",
    "variables",
    "workspaces",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "guardian",
]
INSTALLED_APPS = [
    *CORE_APPS,
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "csp",
    "django_ace",
    "django_htmx",
    "heroicons",
    "ninja",
    "template_partials",
]

AUTH_USER_MODEL = "workspaces.User"
ANONYMOUS_USER_NAME = None
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_TZ = True
