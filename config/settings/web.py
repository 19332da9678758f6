"""Middleware, templates, static files and the content security policy."""

from config import environment
from config.settings.installation import BASE_DIR, DEBUG

ROOT_URLCONF = "config.urls"

SLOW_REQUESTS = environment.number("SLOW_REQUESTS", 12, most=200)
SLOW_REQUESTS_PER_PERSON = environment.number("SLOW_REQUESTS_PER_PERSON", 4, most=200)
EXPORT_MB = environment.number("EXPORT_MB", 2048)

MIDDLEWARE = [
    "config.health.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "workspaces.web.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "workspaces.web.slow_requests.limit_slow_requests",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "workspaces.web.middleware.ShowRefusals",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "workspaces.web.shell.context",
            ],
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "template_partials.templatetags.partials",
                "workspaces.web.tags",
                "tasks.web.runs.tags",
            ],
        },
    }
]
FORM_RENDERER = "workspaces.web.forms.Renderer"
CSRF_FAILURE_VIEW = "workspaces.web.failures.stale_form"

STATIC_URL = "/static/"
STATICFILES_DIRS = [BASE_DIR / "static"]
WHITENOISE_USE_FINDERS = True
WHITENOISE_AUTOREFRESH = DEBUG

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

# The form of a dataset with 1,000 columns has five fields for each.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000
# A DTP with all its activities comes to the API in one body.
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20
