"""A filter of the system calls that would bypass the limits or reach beyond the sandbox."""

import errno
import struct

# The kernel's name for each architecture's calling convention, and its column in the tables below.
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
_CLONE = (56, 220)
_BLOCKED = {
    # New namespaces, in which a script could mount more memory. The C library falls back from clone3 to clone.
    "unshare": (272, 97),
    "clone3": (435, 435),
    # Memory that belongs to no process.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    # The worker's key rings.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # Parts of the kernel that no data script needs.
    "ptrace": (101, 117),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
}
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_X32_CALL, _CLONE_NEWUSER = 0x40000000, 0x10000000
_REFUSE = (_RETURN, 0, 0, 0x00050000 | errno.ENOSYS)
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)


def program(machine: str) -> bytes:
    """Build the filter in classic BPF. An instruction is: operation, jump if true, jump if false, operand."""
    convention, column = ARCHITECTURES[machine]
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, convention), _REFUSE]
    steps += [(_LOAD, 0, 0, _NUMBER), (_IF_ANY_BIT, 0, 1, _X32_CALL), _REFUSE]
    for numbers in _BLOCKED.values():
        steps += [(_IF_EQUAL, 0, 1, numbers[column]), _REFUSE]
    steps += [(_IF_EQUAL, 0, 3, _CLONE[column]), (_LOAD, 0, 0, _FIRST_ARGUMENT), (_IF_ANY_BIT, 0, 1, _CLONE_NEWUSER)]
    steps += [_REFUSE, _ALLOW]
    return b"".join(struct.pack("HBBI", *step) for step in steps)
