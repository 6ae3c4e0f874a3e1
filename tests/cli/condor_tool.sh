#!/bin/sh
# Stands in for HTCondor's tools, under their names: a schedd with the queue in $QUEUE, and one large slot.
case "${0##*/} $1" in
"condor_config_val CONDOR_VERSION") echo 25.14.1 ;;
condor_q*) exec /bin/cat "$QUEUE" ;;
condor_status*) echo '[{"PartitionableSlot": true, "TotalSlotCpus": 64, "TotalSlotMemory": 512000, "TotalSlotDisk": 1e9}]' ;;
esac
