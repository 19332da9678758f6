# Bash reads this before the script.
unset BASH_ENV
BASH_ARGV0=script

_script_read_values() {
    # In the C locale every byte is read as it is.
    local LC_ALL=C name
    while IFS= read -r -d '' name; do
        IFS= read -r -d '' "$name"
        readonly "$name"
    done
}
_script_read_values <"$TMPDIR/.values"
# Without a sandbox the file is on a disk.
: >"$TMPDIR/.values"

# Arguments go through a descriptor: any user of the server can list a command line.
_script_call() {
    exec "$_SCRIPT_PYTHON" -ISB -Xutf8 -c \
        'import sys; sys.path.append(sys.argv.pop()); from runtime.commands import main; main()' \
        "$1" "$_SCRIPT_RUNTIME" 3< <(shift; for argument; do printf '%s\0' "$argument"; done)
}
query() ( { set +x; } 2>/dev/null; _script_call query "$@" )
write() ( { set +x; } 2>/dev/null; _script_call write "$@" )
setv() ( { set +x; } 2>/dev/null; _script_call setv "$@" )
literal() ( { set +x; } 2>/dev/null; _script_call literal "$@" )
export -f _script_call query write setv literal

trap '{ printf "%s\t%s\t\0" "$?" "$LINENO" >&"$_SCRIPT_REPORTS"; } 2>/dev/null' ERR
