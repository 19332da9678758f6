from tasks.models.alert import Delivery, Subscription, Webhook
from tasks.models.baseline import Baseline, ImportedState, KnownEntry
from tasks.models.debug import DebugPartition
from tasks.models.definition import Activity, Dtp, DtpGroupPermission, DtpUserPermission, Template, TemplateVersion
from tasks.models.dtp_test import DtpTestResult
from tasks.models.failed_check import FailedCheck
from tasks.models.file_list import FileList
from tasks.models.history import Change
from tasks.models.idempotency import IdempotencyKey
from tasks.models.lease import Lease
from tasks.models.production import Backfill, Deadline, PublishRequest, Schedule
from tasks.models.run import Run, RunPlan
from tasks.models.run_file import FileDelivery, RunFile, WrittenPath
from tasks.models.snapshot import Snapshot, Version
from tasks.models.step import Assignment, LogChunk, LoopRow, Step
from tasks.models.trigger import Event, SeenFile, Trigger

__all__ = [
    "Activity",
    "Assignment",
    "Backfill",
    "Baseline",
    "Change",
    "Deadline",
    "DebugPartition",
    "Delivery",
    "Dtp",
    "DtpGroupPermission",
    "DtpTestResult",
    "DtpUserPermission",
    "Event",
    "FailedCheck",
    "FileDelivery",
    "FileList",
    "IdempotencyKey",
    "ImportedState",
    "KnownEntry",
    "Lease",
    "LogChunk",
    "LoopRow",
    "PublishRequest",
    "Run",
    "RunFile",
    "RunPlan",
    "Schedule",
    "SeenFile",
    "Snapshot",
    "Step",
    "Subscription",
    "Template",
    "TemplateVersion",
    "Trigger",
    "Version",
    "Webhook",
    "WrittenPath",
]
