from django.db import models

from tasks.models.definition import Dtp
from tasks.models.run import Run
from workspaces.fields import DocumentField
from workspaces.models import User


class DtpTestResult(models.Model):
    """What came of running one test. Its run is deleted soon after it has ended."""

    class Verdict(models.TextChoices):
        PASSED = "passed"
        FAILED = "failed"
        INVALID = "invalid", "The test has a mistake"

    dtp = models.ForeignKey(Dtp, models.CASCADE, related_name="test_results")
    code = models.CharField(max_length=64)
    digest = models.CharField(max_length=64, help_text="Of the test and of the DTP's snapshot.")
    run = models.OneToOneField(Run, models.SET_NULL, null=True, related_name="test_result")
    started_by = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    started_at = models.DateTimeField(auto_now_add=True)

    verdict = models.CharField(max_length=7, choices=Verdict, blank=True)
    seconds = models.FloatField(null=True)
    findings = DocumentField(default=list, help_text="See tasks.testing.findings.")
    log = models.TextField(blank=True, help_text="The end of the run's logs, and its warnings.")

    def __str__(self) -> str:
        return f"{self.dtp}/{self.code}"

    @property
    def state(self) -> str:
        """The verdict, or running, or cancelled. Read the row together with its run, as both change."""
        return self.verdict or ("running" if self.run and self.run.is_active else "cancelled")
