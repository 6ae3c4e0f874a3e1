#!/bin/bash
# The Debian package, under systemd, beside Debian's own HTCondor with real cgroup limits, in the machine of vm.sh.
#   packaged.sh PACKAGE [SUITE...]    forky has HTCondor 25, and trixie 23.9; the default is both
# It trains jobsizer on real jobs, and then tries an edit, an undo, a kill at the limit, a heap that is taken from the
# cgroup, and swap. Run it as root. It needs what vm.sh needs, and a core for some minutes a suite.
# For a package of the debug build: cargo build && cargo deb --profile dev --no-build
set -euo pipefail

OWN_MB=1024
DEADLINE_S=900

fail() {
    echo "FAIL  $*"
    condor_q -allusers -af:j JobStatus NumJobStarts RequestMemory HoldReason
    journalctl -u jobsizer-local --no-pager -n 30
    exit 1
}

# expect WHAT PATTERN COMMAND...: waits until the command's whole output matches.
expect() {
    local what=$1 pattern=$2 end=$((SECONDS + DEADLINE_S)) output
    shift 2
    until output=$("$@" 2>&1) && [[ $output =~ ^$pattern$ ]]; do
        ((SECONDS < end)) || fail "$what: $output"
        sleep 5
    done
    echo "ok    [${SECONDS}s] $what${output:+: $output}"
}

# says PATTERN USER ARGUMENTS...: doctor must succeed, and have a line that matches.
# On a busy host, the emulated machine may miss doctor's few seconds for an answer. It is then asked again.
says() {
    local report
    for _ in 1 2 3 4 5; do
        report=$(sudo -u "$2" jobsizer doctor --htcondor "${@:3}") || fail "doctor: $report"
        grep -E "$1" <<<"$report" && return
        grep -q '^warn  machines: no answer' <<<"$report" || break
    done
    fail "doctor does not say $1: $report"
}

# submit COUNT GATE ARGUMENTS: prints the cluster. A job whose GATE is false waits for `go`.
submit() {
    printf '%s\n' 'executable = /usr/local/bin/eat' "arguments = $3" "request_memory = $OWN_MB" 'batch_name = task' \
        'should_transfer_files = YES' "+Go = $2" 'requirements = MY.Go' "queue $1" |
        sudo -u ann -i condor_submit -terse - | cut -d. -f1
}

go() {
    for cluster; do sudo -u ann condor_qedit "$cluster" Go true >/dev/null; done
    condor_reschedule >/dev/null
}

queued() { condor_q "$1" -af "${@:2}" | sort -u; }
ended() { condor_history "$1" -af "${@:2}" | sort -u; }

install_package() {
    dpkg -i /share/jobsizer.deb >/dev/null
    condor_version | sed -n 1p
    # eat MB SECONDS [HEAP_MB]. As a JVM does, it reads its cgroup's limit, and gives up if that is less than HEAP_MB.
    cat >/usr/local/bin/eat <<'JOB'
#!/usr/bin/perl
($mb, $seconds, $heap_mb) = @ARGV;
sub line_of { open my $file, '<', shift or return 'max'; chomp(my $line = <$file>); $line }
for ($group = line_of('/proc/self/cgroup') =~ s/^0:://r; $group =~ m{/.}; $group =~ s{/[^/]*$}{}) {
    $limit = line_of("/sys/fs/cgroup$group/memory.max");
    exit 1 if $limit ne 'max' && $limit < $heap_mb * 2**20;
}
vec($memory, $mb * 2**20, 8) = 1;
sleep $seconds;
JOB
    chmod 755 /usr/local/bin/eat
    says '^ok +memory limit: enforced by a cgroup limit' condor
    sed -i 's/^mode = .*/mode = "edit"/' /etc/jobsizer/local.toml
    systemctl enable --now --quiet jobsizer-local
    expect 'the service is ready' '' curl -fsS -o /dev/null http://127.0.0.1:9464/readyz
}

train() {
    local cluster
    cluster=$(submit 16 true '20 40')
    expect 'the first jobs leave the queue' '' queued "$cluster" JobStatus
    expect 'they ran as submitted: exit code, MB' "0 $OWN_MB" ended "$cluster" ExitCode MemoryProvisioned
}

undo() {
    local undone
    undone=$(submit 1 false '300 1')
    expect 'a new job is lowered: MB' '[0-9]{2,3}' queued "$undone" RequestMemory
    systemctl stop jobsizer-local
    expect 'the service stops cleanly' success systemctl show --value -p Result jobsizer-local
    sudo -u condor jobsizer local --undo | tail -n 1
    expect 'the undo gives its request back: MB' "$OWN_MB" queued "$undone" RequestMemory
    go "$undone"
    expect 'the undone job runs: exit code, starts, MB' "0 1 $OWN_MB" ended "$undone" ExitCode NumJobStarts MemoryProvisioned
    systemctl start jobsizer-local
}

rescue() {
    local fits grown heap shown=(ExitCode NumJobStarts MemoryProvisioned)
    fits=$(submit 1 false '20 10') grown=$(submit 1 false '300 10') heap=$(submit 1 false '20 1 500')
    expect 'three more are lowered: MB' '[0-9]{2,3}' queued ann RequestMemory
    go "$fits" "$grown" "$heap"
    expect 'one fits: exit code, starts, MB' '0 1 128' ended "$fits" "${shown[@]}"
    expect 'one is killed at the limit, and runs again' '0 [23] [0-9]+' ended "$grown" "${shown[@]}"
    expect 'one finds its heap too small, and runs again' "0 2 $OWN_MB" ended "$heap" "${shown[@]}"
    ended "$grown" JobSizerNote
    says '^ok +probe: .*(was killed at the limit|was held).*ended well$' ann --probe
}

# Before 24.7, a job at its limit goes on in swap.
swap() {
    local cluster
    mkswap -q /dev/vdb && swapon /dev/vdb
    systemctl restart condor
    expect 'the machine has swap' true condor_status -af 'TotalVirtualMemory / 1024 > DetectedMemory + 1000'
    systemctl restart jobsizer-local
    if [[ $1 == trixie ]]; then
        says '^warn +probe: .*swapped at the limit.*ended well$' ann --probe
        says '^warn +memory limit: .* swaps' condor
        cluster=$(submit 1 false '300 10')
        sleep 30
        go "$cluster"
        expect 'a job gets no rung to swap on: exit code, starts, has room' '0 1 true' \
            ended "$cluster" ExitCode NumJobStarts 'MemoryProvisioned > 300'
    else
        says '^ok +memory limit: enforced by a cgroup limit' condor
    fi
}

in_guest() {
    cd /
    install_package
    train
    undo
    rescue
    swap "$1"
    expect 'the service is up, and has never crashed' 'NRestarts=0.SubState=running' \
        eval 'systemctl show -p NRestarts -p SubState jobsizer-local | sort | paste -s'
}

on_host() {
    local package=$1 vm folder suite
    shift
    (($#)) || set -- forky trixie
    vm=$(dirname "$(realpath "$0")")/vm.sh
    folder=$(mktemp -d)
    # shellcheck disable=SC2064 # $vm is local
    trap "$(printf '%q stop %q; rm -rf %q' "$vm" "$folder" "$folder")" EXIT
    mkdir "$folder/share"
    cp "$package" "$folder/share/jobsizer.deb"
    cp "$0" "$folder/share/packaged.sh"
    for suite; do
        echo "== $suite"
        CONDOR_SUITE=$suite VM_TIMEOUT=$DEADLINE_S "$vm" start "$folder"
        VM_TIMEOUT=$((4 * DEADLINE_S)) "$vm" run "$folder" - <<<"bash /share/packaged.sh --in-guest $suite"
        "$vm" stop "$folder"
    done
}

case ${1:-} in
    --in-guest) in_guest "$2" ;;
    *.deb) on_host "$@" ;;
    *) echo "usage: packaged.sh PACKAGE.deb [SUITE...]" >&2 && exit 2 ;;
esac
