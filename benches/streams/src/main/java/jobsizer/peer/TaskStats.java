package jobsizer.peer;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.HdrHistogram.IntCountsHistogram;

/** One task's job counts, and the histograms of its successful jobs. */
final class TaskStats {
    private static final int SIGNIFICANT_DIGITS = 2;

    final IntCountsHistogram wallSeconds;
    final IntCountsHistogram memoryMb;
    long succeeded;
    long failed;
    int requestedWallMinutes = Observation.UNKNOWN;

    TaskStats() {
        wallSeconds = new IntCountsHistogram(SIGNIFICANT_DIGITS);
        memoryMb = new IntCountsHistogram(SIGNIFICANT_DIGITS);
    }

    /** Reads what {@link #encode} wrote. */
    TaskStats(byte[] encoded) {
        ByteBuffer in = ByteBuffer.wrap(encoded);
        succeeded = in.getLong();
        failed = in.getLong();
        requestedWallMinutes = in.getInt();
        wallSeconds = IntCountsHistogram.decodeFromByteBuffer(in, 0);
        memoryMb = IntCountsHistogram.decodeFromByteBuffer(in, 0);
        wallSeconds.setAutoResize(true);
        memoryMb.setAutoResize(true);
    }

    void add(Observation job) {
        requestedWallMinutes = Math.max(requestedWallMinutes, job.requestedWallMinutes());
        if (!job.succeeded()) {
            failed++;
            return;
        }
        succeeded++;
        if (job.wallSeconds() != Observation.UNKNOWN) {
            wallSeconds.recordValue(job.wallSeconds());
        }
        if (job.memoryMb() != Observation.UNKNOWN) {
            memoryMb.recordValue(job.memoryMb());
        }
    }

    /** HdrHistogram wants room for its worst case, far above what it writes, so the caller lends it. */
    byte[] encode(ByteBuffer scratch) {
        scratch.clear().putLong(succeeded).putLong(failed).putInt(requestedWallMinutes);
        wallSeconds.encodeIntoByteBuffer(scratch);
        memoryMb.encodeIntoByteBuffer(scratch);
        return Arrays.copyOf(scratch.array(), scratch.position());
    }
}
