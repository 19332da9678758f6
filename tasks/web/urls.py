from django.urls import URLResolver

urlpatterns: list[URLResolver] = [
    # One line for each feature.
]
