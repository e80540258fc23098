#!/bin/busybox sh
# shellcheck shell=sh
# A guest's first process. It reads each step from the console, as lines of base64 closed by a lone dot, runs
# it in an empty folder, and answers with a gzipped tar of its status and output, in base64 between markers.
[ $$ = 1 ] || exit 1
export PATH=/build:/build/tests/programs:/usr/bin:/bin
/bin/busybox mkdir -p /proc /sys /dev /tmp /step
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
chmod 1777 / /tmp
while read -r module; do
    insmod "/modules/$module"
done </modules/order
stty -echo
cd /step || exit

echo '@@ready'
while :; do
    while read -r line && [ "$line" != . ]; do
        echo "$line"
    done | base64 -d >script
    mkdir -m 777 /tmp/step
    (cd /tmp/step && exec setsid sh -e /step/script) </dev/null >stdout 2>stderr
    echo $? >status
    kill -9 -1 2>/dev/null # whatever the step left running in this guest
    rm -rf /tmp/step
    dmesg -c >kernel
    echo '@@begin'
    tar -cz status stdout stderr kernel | base64
    echo '@@end'
done
