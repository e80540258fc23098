# shellcheck shell=sh
# Functions that every step in a guest can use.

as_nobody() {
    # shellcheck disable=SC2016 # the inner shell expands it
    su nobody -c 'export PATH="$0"; exec "$@"' -- "$PATH" "$@"
}

# set_online 0|1 CPU...
set_online() {
    state=$1
    shift
    for cpu; do
        echo "$state" >"/sys/devices/system/cpu/cpu$cpu/online"
    done
}

set_paranoid() {
    echo "$1" >/proc/sys/kernel/perf_event_paranoid
}
